"""The counts of work in a compiled program, against values worked out on paper."""

from benchmarks.speed.hlo import Module, Work

PROGRAM = """
%store (pool: f32[100,8], new: f32[2,8], at: s32[]) -> f32[100,8] {
  %pool = f32[100,8]{1,0} parameter(0)
  %new = f32[2,8]{1,0} parameter(1)
  %at = s32[] parameter(2)
  ROOT %stored = f32[100,8]{1,0} dynamic-update-slice(%pool, %new, %at, %at)
}

%pick (pool: f32[100,8], nodes: s32[3,1]) -> bf16[3,8] {
  %pool = f32[100,8]{1,0} parameter(0)
  %narrow = bf16[100,8]{1,0} convert(%pool)
  %nodes = s32[3,1]{1,0} parameter(1)
  ROOT %picked = bf16[3,8]{1,0} gather(%narrow, %nodes), offset_dims={1}
}

%step (state: (f32[100,8])) -> (f32[100,8]) {
  %state = (f32[100,8]{1,0}) parameter(0)
  %first = f32[100,8]{1,0} fusion(%state), kind=kLoop, calls=%store
  %second = bf16[3,8]{1,0} fusion(%first), kind=kLoop, calls=%pick
  ROOT %next = (f32[100,8]{1,0}) tuple(%first)
}

%test (state: (f32[100,8])) -> pred[] {
  %flag = pred[] constant(true)
  ROOT %copied = pred[] copy(%flag)
}

ENTRY %main (scores: f32[10]) -> f32[10] {
  %scores = f32[10]{0} parameter(0)
  %loop = (f32[100,8]{1,0}) while(%scores), condition=%test, body=%step, TRIPS
  ROOT %sorted = f32[10]{0} sort(%scores), dimensions={0}
}
"""
READ, WRITTEN = (2 * 8 * 4 + 4) + (3 * 8 * 4 + 3 * 4), 2 * 8 * 4 + 3 * 8 * 2


def test_an_update_counts_by_its_slice_and_a_gather_by_its_picks():
    assert Module(PROGRAM).work("step") == Work(2, READ, WRITTEN, 0, 0)


def test_a_loop_counts_by_its_trips_or_else_waits_for_the_host():
    known = PROGRAM.replace("TRIPS", 'backend_config={"known_trip_count":{"n":"4"}}')
    assert Module(known).work("entry") == Work(9, 4 * READ + 40, 4 * WRITTEN + 40, 10, 0)
    assert Module(PROGRAM).work("entry") == Work(4, READ + 41, WRITTEN + 41, 10, 1)
