"""Forks, signals, other threads and old CPUs. What could hang or crash runs in a process of its own."""

import pathlib
import platform
import signal
import subprocess
import sys
import threading

import pytest
from quorate import bls

PRELUDE = """
import gc, multiprocessing, os, sys, threading
import quorate
from quorate import bls
key = bls.SkToPk(1)
good = (bls.Sign(1, b"m"), [([key], b"m")])
claims = [good, (good[0], [([key], b"n")])]
workload = quorate.Workload(validators=4, certificates=3)
def is_final(lines):
    return [line["verdict"] for line in lines] == ["final"] * 3
"""


def run(script, *arguments, emulator=()):
    subprocess.run([*emulator, sys.executable, "-c", PRELUDE + script, *arguments], check=True, timeout=120)


@pytest.mark.parametrize("threads", [None, 2])
def test_a_forked_child_uses_and_drops_what_its_parent_made(threads, tmp_path):
    script = f"""
verifier, engine = bls.Verifier(threads={threads}), quorate.Engine(threads={threads})
unused = bls.Verifier(threads={threads})
unused.verify(claims)

def work(_=None):
    registry = verifier.registry([key] * 20, possession_checked=True)
    assert verifier.verify([(good[0], [(registry.committee([3]).bitmap(b"\\1"), b"m")]), *claims]) == [True, True, False]
    assert verifier.verify([(bls.Sign(20, b"m"), [([key] * 20, b"m")])]) == [True]
    assert is_final(engine.verify(workload.set_dicts(), workload.archive()))
    directory = f"{{sys.argv[1]}}/{{os.getpid()}}"
    with quorate.Ledger(workload.sets(), directory, engine=engine) as own:
        assert is_final(own.verify(workload.archive()))
        assert quorate.Ledger(directory=directory, read_only=True).cursor == own.cursor

def child():
    global verifier, engine, unused
    del unused
    work()
    del verifier, engine
    gc.collect()

work()
forks = multiprocessing.get_context("fork")
process = forks.Process(target=child, daemon=True)
process.start()
process.join(60)
assert process.exitcode == 0
with forks.Pool(2) as pool:
    pool.map_async(work, range(4)).get(60)
work()
"""
    run(script, tmp_path)


def test_a_forked_child_leaves_its_parents_ledger_alone(tmp_path):
    script = """
ledger = quorate.Ledger(workload.sets(), sys.argv[1])
forks = multiprocessing.get_context("fork")
has_tried, may_end = forks.Event(), forks.Event()

def child():
    global ledger
    try:
        ledger.verify(workload.archive())
    except quorate.LedgerError as error:
        assert "parent" in str(error)
        ledger.close()
        del ledger
        has_tried.set()
        may_end.wait(60)

process = forks.Process(target=child, daemon=True)
process.start()
assert has_tried.wait(60) and ledger.cursor == 0
assert is_final(ledger.verify(workload.archive()))
# The child still has the descriptor of the directory's lock.
ledger.close()
assert quorate.Ledger(directory=sys.argv[1]).cursor > 0
may_end.set()
process.join(60)
assert process.exitcode == 0
"""
    run(script, tmp_path)


@pytest.mark.parametrize("attempt", range(10))
def test_a_fork_while_another_thread_verifies(attempt):
    """The first call in a process is the one most at risk, so each attempt has a process of its own."""
    run("""
verifier = bls.Verifier()
def keep_verifying():
    while True:
        verifier.verify(claims)
threading.Thread(target=keep_verifying, daemon=True).start()
for _ in range(3):
    process = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(verifier.verify(claims) != [True, False]), daemon=True
    )
    process.start()
    process.join(60)
    assert process.exitcode == 0
""")


# Each would take many seconds on its one thread.
LONG_CALLS = {
    "claims": 'verifier.verify([(good[0], [([key], b"%d" % at)]) for at in range(50_000)])',
    "one claim": 'verifier.verify([(good[0], [([key], b"%d" % at) for at in range(50_000)])])',
    "proofs": "verifier.registry([key] * 1_000_000, proofs=[bls.PopProve(1)] * 1_000_000)",
    "certificates": "quorate.Engine(threads=1).verify(workload.sets(), forgeries)",
    "workload": "quorate.Workload(validators=4_000_000)",
}


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS.keys())
def test_ctrl_c_ends_a_long_call_and_other_threads_run_meanwhile(call):
    script = f"""
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
verifier = bls.Verifier(threads=1)
commit = workload.certificates()[0]
forgeries = b"".join(repr({{**commit, "view": at}}).replace("'", '"').encode() for at in range(50_000))

def interrupt():
    global due
    # If the call held the GIL, this thread would wake late.
    due = time.monotonic() + 0.5
    time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=interrupt).start()
try:
    {call}
    sys.exit("the call was not interrupted")
except KeyboardInterrupt:
    assert time.monotonic() - due < 1
assert verifier.verify(claims) == [True, False] and time.monotonic() - due < 3
"""
    run(script)


def test_a_bytearray_is_read_once():
    signature = bls.Sign(1, b"m" * 64)
    buffers = [bytearray(signature), bytearray(bls.SkToPk(1)), bytearray(b"m" * 64)]
    have_been_read = threading.Event()

    def claims():
        yield from [(buffers[0], [([buffers[1]], buffers[2])])] * 200
        have_been_read.set()
        spoiler.join()

    def spoil():
        have_been_read.wait()
        for buffer in buffers:
            buffer[:] = bytes(len(buffer))
            buffer.extend(bytes(1 << 20))

    spoiler = threading.Thread(target=spoil)
    spoiler.start()
    assert bls.Verifier().verify(claims()) == [True] * 200


def test_a_thread_with_a_small_stack():
    run("""
results = []
def work():
    verifier = bls.Verifier(backend="blst")
    many = verifier.registry([key], possession_checked=True).indices([0] * 4096)
    results.extend(verifier.verify([(bls.Sign(4096, b"m"), [(many, b"m")])]))
    results.append(is_final(quorate.verify(workload.sets(), workload.archive())))
threading.stack_size(128 << 10)
thread = threading.Thread(target=work)
thread.start()
thread.join()
assert results == [True, True]
""")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulated CPU is an x86-64")
def test_a_cpu_without_adx_or_avx2():
    script = """
assert bls.Verifier().backend == quorate.Engine().backend == "blst"
assert bls.Verifier().verify(claims) == [True, False]
assert is_final(quorate.verify(workload.set_dicts(), workload.archive()))
try:
    bls.Verifier(backend="avx2")
    sys.exit("AVX2 was not refused")
except quorate.BackendError as error:
    assert "no AVX2" in str(error)
"""
    run(script, emulator=["qemu-x86_64", "-cpu", "qemu64"])


def test_the_installed_command_has_the_statuses_and_signals_of_the_binary(tmp_path):
    command = pathlib.Path(sys.executable).with_name("quorate")
    subprocess.run([command, "generate", "--to", tmp_path, "--validators", "4", "--certificates", "2"], check=True)
    verify = [command, "verify", "--json", "--validators", tmp_path / "set-0.json"]
    missing = subprocess.run([*verify, "nats://me:secret@host"], capture_output=True, text=True, check=False)
    assert missing.returncode == 2 and "***@host" in missing.stderr

    def as_from_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*verify, "-"], **pipes, preexec_fn=as_from_a_terminal) as waiting:  # noqa: PLW1509
        waiting.stdin.write((tmp_path / "certificates.jsonl").read_bytes())
        waiting.stdin.flush()
        assert b"verdict" in waiting.stdout.readline()
        waiting.send_signal(signal.SIGINT)
        assert waiting.wait(10) == -signal.SIGINT
