import subprocess
import sys

# A signal that finds the socket full or closed makes CPython complain, and two close together can deadlock it.
SIGNALS = """
import signal
from tfmigrate_sync.launch.child.keeper import alarm_on_exits

with alarm_on_exits() as alarm:
    for _ in range(5000):
        signal.raise_signal(signal.SIGCHLD)
    print(alarm.recv(1)[0] == signal.SIGCHLD)
del alarm
signal.raise_signal(signal.SIGCHLD)
print(signal.set_wakeup_fd(-1))
"""


def test_no_exit_of_a_child_is_written_to_a_full_or_closed_socket():
    result = subprocess.run([sys.executable, "-c", SIGNALS], capture_output=True, text=True, timeout=60)

    assert (result.stdout.split(), result.stderr) == (["True", "-1"], "")
