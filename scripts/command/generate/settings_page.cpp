#include <fmt/core.h>

#include "scripts/command/generate/documents.h"
#include "scripts/command/setting_rows.h"

namespace weft::command {

namespace {

constexpr std::string_view kOpening =
    R"(<!-- Generated from core/config/settings.def by `make docs`. -->
# Settings

weft needs no setting. Each one is an environment variable, which the library reads as it loads, and
a flag of [the `weft` command](command.md), which sets that variable. These two are the same:

    weft run --procs 4 --no-children -- ./server
    WEFT_PROCS=4 WEFT_CHILDREN=0 LD_PRELOAD=/usr/local/lib/weft/libweft.so ./server

| Variable | Flag | Takes | Meaning |
|---|---|---|---|
)";

constexpr std::string_view kRules = R"(
## Values

- An empty variable is the same as none. A flag wins over its variable.
- A switch also takes `on`, `off`, `yes`, `no`, `true` and `false`, in any case. Its flag has an
  opposite, such as `--no-strict` or `--preempt`, to override the environment.
- A relative path starts from the folder in which the program starts. Child processes inherit the
  settings, so put `%p` in a path to give each its own file.
- A bad value stops the program before `main`, with status 125 and a message that names the variable
  and what it accepts.
- Any other variable that starts with `WEFT_`, in any case, is ignored, with a warning that names the
  nearest setting. weft then adds `WEFT_WARNED` to the environment, so that children do not repeat it.
- A setuid or setgid program that loads the library ignores every setting.
- With `WEFT_PREEMPT=0`, a thread that never waits keeps its P, and a page fault that another thread
  must serve can hang.

## Choosing processes

- `WEFT_CHILDREN=0` takes the library out of `LD_PRELOAD`, so it also ends at an `exec`. Behind a
  wrapper, such as `nice` or `#!/usr/bin/env python3`, use `WEFT_ONLY` instead.
- `WEFT_ONLY` matches the name that was executed, or that of the file behind its links. Of a path,
  only the file name counts. For a script that starts with `#!/usr/bin/env`, name the interpreter.
- A process that either setting leaves out is no error under `WEFT_STRICT`.
- `WEFT_DISABLE=1` leaves out every process, with `LD_PRELOAD` as it is. Neither `WEFT_STRICT` nor a
  bad value then stops the program.
)";

}  // namespace

std::string settings_page() {
  std::string page(kOpening);
  for (const SettingRow& row : setting_rows()) {
    page += fmt::format("| `{}` | `{}` | {} | {} |\n", row.variable, row.option().synopsis(),
                        row.accepts, row.help);
  }
  return page += kRules;
}

}  // namespace weft::command
