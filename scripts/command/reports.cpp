#include "scripts/command/reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace weft::command {

namespace {

using Json = nlohmann::ordered_json;

std::string with_commas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

// Such as "fsync 120, read 3": the largest counts first.
std::string ranking(const Json& counts) {
  std::vector<std::pair<int64_t, std::string>> rows;
  for (const auto& entry : counts.items()) rows.emplace_back(entry.value(), entry.key());
  std::ranges::sort(rows, std::greater{});
  Words parts;
  for (const auto& [count, name] : rows)
    parts.push_back(printable(name) + ' ' + with_commas(count));
  return fmt::format("{}", fmt::join(parts, ", "));
}

// Takes whatever counters the library wrote, so that a new one needs no change here.
std::string counters_of(const Report& report) {
  std::string text;
  const Json fields = Json::parse(report.json);
  for (const auto& entry : fields.items()) {
    const std::string label = printable(replaced(entry.key(), "_", " "));
    if (entry.value().is_number() && entry.key() != "pid") {
      text += fmt::format("  {:<22}{:>14}\n", label, with_commas(entry.value()));
    } else if (entry.value().is_object() && !entry.value().empty()) {
      text += fmt::format("  {:<22}{}\n", label, ranking(entry.value()));
    }
  }
  return text;
}

}  // namespace

ReportFolder::ReportFolder() {
  // A server that root starts may have become another user by the time it reports.
  if (geteuid() == 0) fs::permissions(folder_.path(), fs::perms{01733});
}

Environment ReportFolder::added_to(Environment environment) const {
  environment["WEFT_STATS"] = folder_ / "%p";
  return environment;
}

bool ReportFolder::has_report_of(pid_t pid) const {
  return fs::exists(folder_ / std::to_string(pid));
}

Reports ReportFolder::read() const {
  Reports reports;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_.path())) {
    if (!fs::is_regular_file(file.symlink_status())) continue;
    const std::string text = read_file(file);
    const Json fields = Json::parse(text, nullptr, false);
    if (!fields.is_object()) continue;  // its process was killed while it wrote
    reports.push_back({fields.value("pid", 0), fields.value("state", ""),
                       fields.value("fibers_started", int64_t{0}) > 0, fields.value("program", ""),
                       fields.value("reason", ""), text});
  }
  std::ranges::sort(reports, {}, &Report::pid);
  return reports;
}

std::string why_not_active(const Reports& reports, const std::string& obstacle) {
  if (std::ranges::any_of(reports, &Report::used_fibers)) return "";
  if (!obstacle.empty()) return obstacle;
  if (const auto aside = std::ranges::find(reports, "aside", &Report::state);
      aside != reports.end()) {
    return fmt::format("it stood aside in {}: {}", quote(aside->program), printable(aside->reason));
  }
  if (!reports.empty()) {
    return "the command started no threads, unless in a process that was killed outright";
  }
  return "no process reported any fibers; a process that is killed outright cannot report";
}

std::string summarise(const Reports& reports) {
  std::string text;
  for (const Report& report : reports) {
    const std::string who = fmt::format("weft: {} (pid {})", quote(report.program), report.pid);
    if (report.used_fibers) text += who + " ran on fibers\n" + counters_of(report);
    if (report.state == "given_back")
      text += who + " was given kernel threads: " + printable(report.reason) + '\n';
    if (report.state == "aside")
      text += who + " kept kernel threads: " + printable(report.reason) + '\n';
  }
  return text;
}

}  // namespace weft::command
