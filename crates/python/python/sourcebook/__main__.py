"""The `sourcebook` command, with the drivers of installed packages."""

import signal
import sys

from . import _registry


def main() -> int:
    # Ctrl-C ends the command as it does the Rust binary, with no traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Looking through the installed packages takes longer than listing a catalog.
    opens_no_data = sys.argv[1:2] in (["list"], ["describe"])
    registry = _registry.BUILT_IN if opens_no_data else _registry.with_all()
    return registry.run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
