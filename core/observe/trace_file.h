// The file behind WEFT_TRACE: a JSON array that is complete after every append.
//
// An append is one write, of the element and a new closing bracket over the old one. So there is
// nothing to flush when the process dies. Rejected: a shared mapping, which is quicker, but raises
// SIGBUS in the program when the disk fills or someone truncates the file.
#pragma once

#include <string_view>

namespace weft::trace_file {

// Says why on standard error if it fails.
bool open();

bool is_open();

// At the size limit or an error, says so on standard error, and the file takes no more.
void append(std::string_view element);

}  // namespace weft::trace_file
