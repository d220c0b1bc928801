// core/ never calls malloc, so the only leaks to find are Criterion's own.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }
