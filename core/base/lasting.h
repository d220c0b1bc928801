// Each activation starts from nothing: it fills all of the library's variables with zeros, so a
// forked child inherits no lock, list or count of its parent's. See interpose/activation/reset.h.
//
// WEFT_LASTING exempts a variable that must outlive that, such as a setting or a patch. Any other
// must be zero at the start, or the library does not link.
#pragma once

#define WEFT_LASTING [[gnu::section("weft_lasting")]] constinit
