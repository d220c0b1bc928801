// The end of a binding: end_binding_if_restored() in scheduling.cpp, while another thread changes
// the fiber's affinity through change_named_thread(). A fiber whose affinity differs must be bound.
#include "planted.pml"

bool differs = false;  // the fiber has just restored it
bool bound = true;

active proctype fiber() {
  if
  :: !differs ->
     bound = false;
     if
     :: differs && !PLANTED(no_second_look) -> bound = true
     :: else
     fi
  :: else
  fi;
  timeout -> assert(bound || !differs)
}

active proctype changer() {
  differs = true;
  if
  :: !bound -> bound = true
  :: else
  fi
}
