#include <fmt/core.h>

#include "scripts/command/generate/documents.h"
#include "scripts/command/quoting.h"
#include "scripts/command/setting_rows.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

namespace {

constexpr std::string_view kEnding = R"(.SH EXIT STATUS
.B weft run
has the status of its command. Otherwise:
.TP
.B 0
Success, whatever the verdict of a comparison.
.TP
.B 1
The command failed or hung under compare or stress.
.TP
.B 125
An error of weft's own, such as a bad option or a path that cannot be written.
.TP
.B 126
The command cannot be executed.
.TP
.B 127
The command was not found.
.SH FILES
.TP
.I PREFIX/lib/weft/libweft.so
The library, which weft finds relative to its own executable.
.TP
.I PREFIX/share/doc/weft/
The other documents.
.SH SEE ALSO
.BR hyperfine (1),
.BR ld.so (8),
.BR pthreads (7)
)";

// One line of text, of which roff takes no part for a request or an escape.
std::string line(std::string_view text) {
  return "\\&" + escaped(replaced(std::string(text), "\\", "\\e"), "-") + '\n';
}

std::string item(const std::string& term, const std::string& text) {
  return ".TP\n.B " + line(term) + line(text);
}

std::string section_of(const Usage& usage) {
  std::string text = ".SS weft " + usage.name + '\n' + line(usage.description);
  for (const Option& option : usage.options) text += item(option.synopsis(), option.help);
  std::string flags;
  for (const Option& option : usage.settings) {
    if (!option.help.empty()) flags += (flags.empty() ? "--" : ", --") + option.name;
  }
  if (!flags.empty()) text += ".PP\n" + line("It also takes these SETTINGS: " + flags + '.');
  if (!usage.example.empty()) text += ".PP\nExample:\n.IP\n.EX\n" + line(usage.example) + ".EE\n";
  return text;
}

}  // namespace

std::string manual_page() {
  std::string page = ".TH WEFT 1 \"\" \"weft " WEFT_VERSION "\"\n.nh\n.ad l\n";
  page += fmt::format(".SH NAME\nweft \\- {}\n.SH SYNOPSIS\n.nf\n", kSummary);
  for (const Subcommand& each : kSubcommands) page += line(each.usage.synopsis());
  page += line("weft [SUBCOMMAND] --help") + line("weft --version");
  page += ".fi\n.SH DESCRIPTION\n" + line(kDescription);
  for (const Subcommand& each : kSubcommands) page += section_of(each.usage);
  page += ".SH SETTINGS\n" +
          line(
              "Each is a flag, and the environment variable in brackets that the flag sets. A "
              "flag wins over its variable, and every switch has an opposite, with or without "
              "no- before its name.");
  for (const SettingRow& row : setting_rows()) {
    const Option option = row.option();
    page += item(option.synopsis(), option.help);
    if (!row.placeholder.empty()) page += ".br\n" + line("Takes " + row.accepts + '.');
  }
  return page += kEnding;
}

}  // namespace weft::command
