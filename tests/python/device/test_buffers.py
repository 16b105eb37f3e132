import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sourcebook as sb
from sourcebook.device import Buffer, Device
from support import assert_same, python, values

GRID = np.arange(24, dtype="f4").reshape(2, 3, 4)


def holding(device, data):
    buffer = Buffer(device, np.asarray(memoryview(data)).nbytes)
    buffer.set(data)
    return buffer


def content(buffer):
    return buffer.numpy(buffer.nbytes, "u1").tobytes()


def as_pyopencl_reads(buffer, cl):
    found = np.empty(buffer.memory.size, "u1")
    cl.enqueue_copy(buffer.queue, found, buffer.memory)
    return found.tobytes()


def test_memory_is_taken_on_first_use_and_returned_when_freed_or_dropped(device):
    buffer = Buffer(device, 96)
    pool = device.pool
    assert (buffer.allocated, pool.in_use) == (False, 0)
    assert f"96 bytes, unallocated, on {device.name}" in repr(buffer)
    buffer.set(GRID)
    assert (buffer.allocated, pool.in_use, pool.idle) == (True, 96, 0)
    buffer.free()
    buffer.free()
    assert (buffer.allocated, pool.in_use, pool.idle) == (False, 0, 96)
    assert content(buffer) == bytes(96)
    assert f"96 bytes, {buffer.int_ptr:#x}, on {device.name}" in repr(buffer)
    del buffer
    assert (pool.in_use, pool.idle, pool.allocations, pool.reuses) == (0, 96, 1, 1)


def test_the_callback_runs_once_each_time_memory_is_taken(device):
    seen = []

    def initialize(buffer):
        seen.append(content(buffer))
        buffer.set(b"new")

    buffer = Buffer(device, 3, on_initialize=initialize)
    assert seen == []
    assert content(buffer) == content(buffer) == b"new"
    buffer.free()
    buffer.set(b"set")
    assert (content(buffer), seen) == (b"set", [bytes(3)] * 2)


def test_a_failing_callback_raises_its_own_error_and_leaves_no_memory(device):
    buffer = Buffer(device, 3, on_initialize=lambda _: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            buffer.set(b"abc")
        assert (buffer.allocated, device.pool.in_use) == (False, 0)
    with pytest.raises(ValueError, match="on_initialize freed"):
        Buffer(device, 3, on_initialize=Buffer.free).set(b"abc")


def test_live_buffers_are_counted_even_through_cycles(device):
    gc.collect()
    before = Buffer.live_count()
    cycle = []
    cycle += [Buffer(device, 1), Buffer(device, 1, lambda _, cycle=cycle: None)]
    cycle[1].set(b"x")
    assert Buffer.live_count() == before + 2
    del cycle
    gc.collect()
    assert (Buffer.live_count(), device.pool.in_use) == (before, 0)


@pytest.mark.parametrize(
    "array",
    [
        *[GRID, GRID.T, GRID[::-1, :, 1::2], GRID[0, 0, ::2], np.broadcast_to(GRID[0, 0], (5, 4))],
        *[np.array(7), np.empty((0, 3)), np.empty(4, "S0"), GRID.astype(">f8")],
        *[values(dtype, (3, 2)).T for dtype in ["?", "f2", "c16", "M8[s]", "U3", "u1,>i4"]],
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_arrive_in_logical_order_and_native_bytes(device, cl, array):
    buffer = Buffer(device, array.nbytes)
    buffer.set(array)
    native = array.astype(array.dtype.newbyteorder("="))
    assert as_pyopencl_reads(buffer, cl)[: array.nbytes] == native.tobytes()
    assert_same(buffer.numpy(array.shape, native.dtype), array)
    assert np.array_equal(buffer.numpy(array.shape, array.dtype), array)


def test_reading_into_the_callers_array(device):
    buffer = holding(device, GRID)
    for out in [np.empty_like(GRID), np.empty((4, 3, 2), "f4").T, np.empty((2, 3, 4), ">f4")]:
        assert buffer.numpy(GRID.shape, out.dtype, out=out) is out
        assert np.array_equal(out, GRID)
    wide = np.zeros(48, "f4")
    buffer.numpy(out=wide[::2])
    assert np.array_equal(wide[::2], GRID.ravel()) and not wide[1::2].any()


@pytest.mark.parametrize(
    ("misuse", "saying"),
    [
        (lambda b: b.set(np.zeros(5, "f4")), "20 bytes, but the buffer has 96"),
        (lambda b: b.set(np.broadcast_to(0.0, 1 << 50)), "bytes, but the buffer has 96"),
        (lambda b: b.set(Buffer(b.device, 7)), "7 bytes, but the buffer has 96"),
        (lambda b: b.numpy((1 << 40, 1 << 40), "u1"), f"{1 << 80} bytes, but the buffer has 96"),
        (lambda b: b.numpy(24, "f4", out=np.empty(25, "f4")), "100 bytes, but the buffer has 96"),
        (lambda b: b.numpy(24, "f4", out=np.empty(24, "i4")), "out has shape"),
        (lambda b: b.numpy(out=np.frombuffer(bytes(96))), "read-only"),
        (lambda b: b.numpy(12, object), "Python objects"),
        (lambda b: b.set(np.empty(12, object)), "Python objects"),
        (lambda b: b.set(np.ma.masked_all(12)), "masked"),
        (lambda b: b.numpy((-4, -6), "f4"), "0 or more"),
        (lambda b: b.numpy(), "a shape and a dtype"),
        (lambda b: Buffer(b.device, -1), "0 or more"),
        (lambda b: Buffer("gpu", 1), "one of devices"),
        (lambda b: Buffer(b.device, b.device.max_buffer_size + 1), "past the device's limit"),
    ],
)
def test_misuse_is_a_value_error_and_the_content_is_kept(device, misuse, saying):
    buffer = holding(device, GRID)
    with pytest.raises(ValueError, match=saying) as caught:
        misuse(buffer)
    assert isinstance(caught.value, sb.Error)
    assert content(buffer) == GRID.tobytes()


def test_zero_bytes_need_no_memory(device):
    empty = Buffer(device, 0)
    empty.set(Buffer(device, 0))
    empty.set(b"")
    assert empty.numpy((0, 3), "f4").shape == (0, 3) and device.pool.allocations == 0


def test_a_buffer_is_set_from_itself_its_device_and_another(pocl, device):
    data = np.random.default_rng(0).bytes((37 << 20) + 3)
    first = holding(pocl[0], data)
    first.set(first)
    for target in [pocl[0], pocl[1], device]:
        copy = Buffer(target, len(data))
        copy.set(first)
        assert content(copy) == data
        copy.set(Buffer(pocl[0], len(data)))
        assert content(copy) == bytes(len(data))
    untouched = Buffer(device, 4)
    untouched.set(untouched)
    assert not untouched.allocated


def test_reused_memory_shows_nothing_of_an_earlier_buffer(device, cl):
    holding(device, b"\xff" * 1000)
    assert content(Buffer(device, 1000)) == bytes(1000)
    holding(device, b"\xff" * 1000)
    assert as_pyopencl_reads(holding(device, b"a" * 951), cl) == b"a" * 951 + bytes(49)
    assert device.pool.reuses == 3


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 4)), max_size=40))
def test_any_sequence_of_uses_agrees_with_a_model(pocl, steps):
    sizes = [100, 100, 95, 95]
    buffers = [Buffer(pocl[index % 2], size) for index, size in enumerate(sizes)]
    model = list(map(bytes, sizes))
    for number, (index, other, action) in enumerate(steps, 1):
        if action == 0:
            buffers[index].free()
            model[index] = bytes(sizes[index])
        elif action == 1 and sizes[index] == sizes[other]:
            buffers[index].set(buffers[other])
            model[index] = model[other]
        elif action == 2:
            assert content(buffers[index]) == model[index]
        else:
            model[index] = bytes([number]) * sizes[index]
            buffers[index].set(model[index])
    assert list(map(content, buffers)) == model


def test_the_pool_keeps_no_more_than_its_cap(device):
    pool = device.pool
    pool.cap = 2500
    buffers = [holding(device, bytes(size)) for size in (1000, 1000, 1000, 3000)]
    assert pool.in_use == 6000
    buffers.clear()
    assert (pool.in_use, pool.idle, pool.cap) == (0, 2000, 2500)
    pool.cap = 1000
    assert pool.idle == 1000
    pool.clear()
    assert pool.idle == 0


def test_a_full_device_empties_the_pool_and_then_refuses(pocl, monkeypatch):
    monkeypatch.setenv("POCL_MEMORY_LIMIT", "1")
    python("""
        import sourcebook as sb
        device = next(d for d in sb.device.devices() if d.platform.startswith("Portable"))
        device.pool.cap = device.memory
        def take(mib):
            buffer = sb.device.Buffer(device, mib << 20)
            buffer.int_ptr
            return buffer
        held = [take(256) for _ in range(3)]
        take(200)
        assert device.pool.idle == 200 << 20
        held.append(take(100))
        assert (device.pool.idle, device.pool.in_use) == (0, 868 << 20)
        try:
            take(200)
            raise SystemExit("it fitted")
        except MemoryError as error:
            assert f"{200 << 20} bytes" in str(error) and device.name in str(error)
        held.pop()
        take(200)
    """)


def test_the_drivers_own_refusal_empties_the_pool_too(pocl):
    python("""
        import resource, sourcebook as sb
        device = next(d for d in sb.device.devices() if d.platform.startswith("Portable"))
        sb.device.Buffer(device, 200 << 20).int_ptr
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (50 << 20),) * 2)
        assert device.pool.idle == 200 << 20
        sb.device.Buffer(device, 100 << 20).int_ptr
        assert device.pool.idle == 100 << 20
        try:
            sb.device.Buffer(device, 400 << 20).int_ptr
            raise SystemExit("it fitted")
        except MemoryError as error:
            assert f"allocate {400 << 20} bytes" in str(error)
    """)


def test_a_buffer_larger_than_one_fill_is_cleared_to_its_end(device):
    size = (256 << 20) + 4099
    device.pool.cap = 2 * size
    holding(device, np.full(size, 0xFF, "u1")).free()
    assert not Buffer(device, size).numpy(size, "u1").any()
    assert device.pool.allocations == 1


def test_many_cycles_allocate_once(device):
    for _ in range(2000):
        holding(device, b"abcd").free()
    assert (device.pool.allocations, device.pool.idle) == (1, 4)


def test_varied_sizes_need_few_blocks(device, cl):
    for size in range(4096, 8192, 7):
        found = as_pyopencl_reads(holding(device, b"\xff" * size), cl)
        assert found.rstrip(b"\0") == b"\xff" * size and len(found) <= size * 9 // 8
    assert device.pool.allocations <= 9


def test_threads_share_a_pool(device):
    def use(number):
        return content(holding(device, bytes([number]) * 5000)) == bytes([number]) * 5000

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(use, range(256)))
    assert device.pool.in_use == 0 and device.pool.allocations <= 4


def held_back_fill(cl, buffer):
    """Enqueues a command that fills the buffer with nines, and that starts a little later."""
    gate = cl.UserEvent(buffer.context)
    nine = np.uint8(9)
    size = buffer.nbytes
    cl.enqueue_fill_buffer(buffer.queue, buffer.memory, nine, 0, size, wait_for=[gate])
    threading.Timer(0.1, gate.set_status, [cl.command_execution_status.COMPLETE]).start()


@pytest.mark.parametrize("out_of_order", [False, True])
def test_transfers_follow_the_commands_on_the_callers_queue(device, cl, out_of_order):
    order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE if out_of_order else 0
    queue = cl.CommandQueue(device.context, properties=order)
    buffer = Buffer(queue, 4)
    copy = Buffer(device, 4)
    assert (buffer.queue, buffer.context, buffer.device) == (queue, queue.context, device)
    held_back_fill(cl, buffer)
    assert content(buffer) == b"\x09" * 4
    buffer.set(b"abcd")
    held_back_fill(cl, buffer)
    copy.set(buffer)
    assert content(copy) == b"\x09" * 4
    with pytest.raises(TypeError, match="CommandQueue"):
        Device.from_queue(queue.int_ptr)


def test_freed_memory_waits_for_its_last_command(device, cl):
    held_back_fill(cl, Buffer(device, 4))
    assert device.pool.idle == 4
    (later,) = sb.device.to_device([b"abcd"], device)
    device.queue.finish()
    assert content(later) == b"abcd"


def test_memory_that_the_caller_still_holds_is_given_to_no_one_else(device, cl):
    buffer = holding(device, b"mine")
    memory = buffer.memory
    found = bytearray(4)
    buffer.free()
    other = holding(device, b"next")
    cl.enqueue_copy(device.queue, found, memory)
    assert (found, content(other)) == (b"mine", b"next")
