#!/bin/bash
# .NET: 32 async clients and their servers echo over TCP, and every answer is checked. Debian has no
# .NET, so this is skipped unless an SDK's `dotnet` is in PATH.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
command -v dotnet >/dev/null || { echo "$NAME: SKIP: no dotnet" >&2; exit 77; }
root=$(dirname "$(realpath "$(command -v dotnet)")")
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_EnableDiagnostics=0
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
compilers=("$root"/sdk/*/Roslyn/bincore/csc.dll)
references=("$root"/packs/Microsoft.NETCore.App.Ref/*/ref/*/System*.dll)
plain dotnet "${compilers[0]}" -nologo -optimize -out:echo.dll "${references[@]/#/-r:}" \
  "$PROGRAMS/Echo.cs" >build.log || fail "the compiler failed"
cat >echo.runtimeconfig.json <<'JSON'
{"runtimeOptions": {"rollForward": "LatestMajor",
                    "framework": {"name": "Microsoft.NETCore.App", "version": "6.0.0"}}}
JSON
under dotnet echo.dll "$SECS" >out.log
result "$(cat out.log)" echoes/s
