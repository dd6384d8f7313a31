import subprocess
import sys
from pathlib import Path


def test_hsr_keeps_its_result_and_its_sharding_on_four_devices():
    script = Path(__file__).with_name("sharded_hsr.py")
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
