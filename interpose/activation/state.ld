/* The variables that reset.cpp fills with zeros: all of .bss, which comes last in the library. */
HIDDEN(weft_state_begin = ADDR(.bss));
HIDDEN(weft_state_end = ADDR(.bss) + SIZEOF(.bss));
ASSERT(ADDR(weft_lasting) < ADDR(.bss), "the lasting variables must come before .bss");

/* The C run time has one word in .data. Anything else there would escape the reset. */
ASSERT(SIZEOF(.data) <= 8, "a variable must start as zeros, or be WEFT_LASTING: see core/base/lasting.h");
