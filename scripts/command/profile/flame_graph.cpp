#include "scripts/command/profile/flame_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "scripts/command/process/pace.h"

namespace weft::command {

namespace {

constexpr int kRowHeight = 17;
constexpr int kGap = 14;
constexpr double kNarrowest = 0.02;  // in percent of the graph; less would not show even enlarged

// Each box is an <svg> of its own, which clips its label. The script reads only their numbers.
constexpr std::string_view kDocument = R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{height}" font-family="sans-serif" font-size="12">
<title>{title}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="4" y="20" font-size="16">{title}</text>
<text x="4" y="38" fill="gray">Width is time. Point at a box for its figures, click it to enlarge, and click the bottom row to go back.</text>
{graphs}<script><![CDATA[
for (const graph of document.querySelectorAll("g")) {{
  const boxes = [...graph.children].map(node => ({{
    node, left: parseFloat(node.getAttribute("x")), width: parseFloat(node.getAttribute("width"))}}));
  for (const chosen of boxes) {{
    chosen.node.style.cursor = "pointer";
    chosen.node.addEventListener("click", () => {{
      const scaled = at => Math.min(Math.max((at - chosen.left) / chosen.width, 0), 1) * 100;
      for (const {{node, left, width}} of boxes) {{
        node.setAttribute("x", scaled(left) + "%");
        node.setAttribute("width", scaled(left + width) - scaled(left) + "%");
      }}
    }});
  }}
}}
]]></script>
</svg>
)";

constexpr std::string_view kBox =
    R"(<svg x="{left:.4f}%" y="{top}" width="{width:.4f}%" height="16"><title>{label}: {seconds:.3f} s, {width:.1f}%</title>)"
    R"(<rect width="100%" height="100%" fill="{colour}" stroke="white"/><text x="3" y="12">{label}</text></svg>)"
    "\n";

// By Spent.
constexpr std::array kHues{22, 110, 205};
constexpr int kHoldersHue = 290;

// For text that is printable(). XML forbids two more characters than that does.
std::string as_xml(std::string text) {
  for (const auto& [from, to] : {std::pair<std::string_view, std::string_view>{"&", "&amp;"},
                                 {"<", "&lt;"},
                                 {">", "&gt;"},
                                 {"\xef\xbf\xbe", "\\ufffe"},
                                 {"\xef\xbf\xbf", "\\uffff"}}) {
    text = replaced(text, from, to);
  }
  return text;
}

struct Box {
  std::string_view label;
  size_t depth;
  Nanos start;
  Nanos time;
  bool is_of_holder;
};

// The paths are in order, so those that share a box follow each other.
std::vector<Box> boxes_of(const Paths& paths, std::string_view spent) {
  std::vector<Box> boxes;
  std::vector<size_t> open;  // by depth
  Nanos start = 0;
  for (const auto& [path, time] : paths) {
    if (path[0] != spent) continue;
    for (size_t depth = 0; depth < path.size(); ++depth) {
      if (depth < open.size() && boxes[open[depth]].label != path[depth]) open.resize(depth);
      if (depth == open.size()) {
        const bool is_of_holder =
            depth > 1 && (boxes[open.back()].is_of_holder || path[depth].starts_with("[held by "));
        open.push_back(boxes.size());
        boxes.push_back({path[depth], depth, start, 0, is_of_holder});
      }
      boxes[open[depth]].time += time;
    }
    open.resize(path.size());
    start += time;
  }
  return boxes;
}

// A function has the same shade wherever it is.
std::string colour_of(const Box& box, int hue) {
  const size_t shade = std::hash<std::string_view>()(box.label);
  if (box.depth < 2) return box.depth == 0 ? "silver" : "gainsboro";
  return fmt::format("hsl({},75%,{}%)", (box.is_of_holder ? kHoldersHue : hue) + shade % 25 - 12,
                     68 + shade / 25 % 14);
}

// Moves `top` down past it.
std::string graph_of(std::vector<Box> boxes, int hue, size_t& top) {
  if (boxes.empty()) return "";
  const auto percent = [total = boxes[0].time](Nanos time) { return 100.0 * time / total; };
  std::erase_if(boxes, [&](const Box& box) { return percent(box.time) < kNarrowest; });
  const size_t bottom = top + std::ranges::max(boxes, {}, &Box::depth).depth * kRowHeight;
  std::string graph = "<g>\n";
  for (const Box& box : boxes) {
    std::string label = as_xml(std::string(box.label));
    graph += fmt::format(fmt::runtime(kBox), fmt::arg("left", percent(box.start)),
                         fmt::arg("top", bottom - box.depth * kRowHeight),
                         fmt::arg("width", percent(box.time)), fmt::arg("label", label),
                         fmt::arg("seconds", in_seconds(box.time)),
                         fmt::arg("colour", colour_of(box, hue)));
  }
  top = bottom + kRowHeight + kGap;
  return graph + "</g>\n";
}

}  // namespace

std::string as_flame_graph(const Paths& paths, const std::string& title) {
  size_t top = 2 * kRowHeight + kGap;
  std::string graphs;
  for (size_t spent = 0; spent < kSpent.size(); ++spent)
    graphs += graph_of(boxes_of(paths, kSpent[spent]), kHues[spent], top);
  return fmt::format(fmt::runtime(kDocument), fmt::arg("height", top),
                     fmt::arg("title", as_xml(title)), fmt::arg("graphs", graphs));
}

}  // namespace weft::command
