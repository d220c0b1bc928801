// Pieces of shell script for looking at programs/patient.c.
#pragma once

#include "tests/command/session.h"

namespace weft::test {

inline const std::string kPatient = R"("$BUILT"/tests/inspect/patient )";

// Starts it in the background by way of `launcher`, and waits until it is ready. Sets $pid.
inline std::string admit(const std::string& mode, const std::string& launcher = "weft run") {
  return "rm -f said; " + launcher + ' ' + kPatient + mode +
         " >said & pid=$!; until [ -s said ]; do sleep 0.02; done; ";
}

// Nothing tells a thread that it has begun to wait, so this dumps until there is a match.
inline std::string until_dump_has(const std::string& pattern) {
  return "until weft dump $pid >dump && grep -q '" + pattern + "' dump; do sleep 0.02; done; ";
}

// Leaves its dump in the file "dump".
inline std::string admit_stuck(const std::string& launcher = "weft run") {
  return admit("stuck", launcher) + until_dump_has("1 in a system call, 6 waiting") +
         until_dump_has("Lock cycle");
}

// Sets $holder too, to the tid of that thread.
inline std::string admit_contending(const std::string& launcher = "weft run") {
  return admit("contend", launcher) + "holder=$(cat said); " +
         until_dump_has("has 5 fibers.* waiting") + until_dump_has("waits for mutex");
}

inline const std::string kStrippedLibrary =
    R"(strip -o libweft.so "$BUILT"/libweft.so; LD_PRELOAD=$PWD/libweft.so)";
inline const std::string kFutureLibrary = R"(LD_PRELOAD="$BUILT"/tests/inspect/libweft.so.future)";

}  // namespace weft::test
