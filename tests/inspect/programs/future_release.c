// Passes for a libweft.so whose descriptor the tools do not know.
const unsigned long weft_debug[2] = {999};
