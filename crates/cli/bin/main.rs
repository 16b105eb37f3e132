//! The `sourcebook` command.

fn main() -> std::process::ExitCode {
    sourcebook_cli::run(std::env::args_os(), &sourcebook_cli::registry()).into()
}
