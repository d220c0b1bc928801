#include "tests/harness/cases.h"

#include <sstream>
#include <stdexcept>

namespace weft::test {

namespace {

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Words listing_of(const std::string& program) {
  const Outcome listing = run({{program}});
  if (listing.status != 0 || listing.output.empty()) throw std::runtime_error(listing.report());
  return lines_of(listing.output);
}

void apply_note(const std::string& note, Placement& placement) {
  const std::string rest = note.substr(note.find(' ') + 1);
  const Words causes = split(rest, ' ');
  if (note == "in both") {
    placement.in = Placement::Processes::both;
  } else if (note == "in children") {
    placement.in = Placement::Processes::children;
  } else if (note.starts_with("bound ") && !rest.empty()) {
    placement.bound.insert(causes.begin(), causes.end());
  } else if (note.starts_with("perhaps ") && !rest.empty()) {
    placement.perhaps_bound.insert(causes.begin(), causes.end());
  } else if (note == "in none") {
    placement.in = Placement::Processes::none;
  } else if (note == "some given back") {
    placement.some_given_back = true;
  } else if (note == "may withdraw") {
    placement.may_withdraw = true;
  } else if (note.starts_with("withdrawn ") && !rest.empty()) {
    placement.withdrawn = rest;
  } else if (note.starts_with("given-back ") && !rest.empty()) {
    placement.given_back = rest;
  } else if (note.starts_with("aside ") && !rest.empty()) {
    placement.aside = rest;
  } else {
    throw std::invalid_argument("not a note on a case: " + note);
  }
}

}  // namespace

Words cases_of(const std::string& program) {
  Words names;
  for (const std::string& line : listing_of(program)) names.push_back(split(line, '\t').front());
  return names;
}

Placement declared_placement(const std::string& program, const std::string& its_case) {
  for (const std::string& line : listing_of(program)) {
    const Words fields = split(line, '\t');
    if (fields.front() != its_case) continue;
    Placement placement;
    for (size_t index = 1; index < fields.size(); ++index) apply_note(fields[index], placement);
    return placement;
  }
  throw std::invalid_argument(program + " has no case " + its_case);
}

}  // namespace weft::test
