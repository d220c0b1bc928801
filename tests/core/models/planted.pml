// True if the environment names this bug, so that one verifier serves a model and all its mutants.
// Without the first parentheses, spin takes the call for a side effect.
#define PLANTED(bug) c_expr { (getenv)(#bug) != 0 }

// A step of the real code, which the bug leaves out.
#define UNLESS(bug, step) if :: PLANTED(bug) :: else -> step fi
