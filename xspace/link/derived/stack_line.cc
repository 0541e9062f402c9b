#include "xspace/link/derived/stack_line.h"

#include <algorithm>
#include <utility>

#include "xspace/link/groups.h"
#include "xspace/model/op_name.h"

namespace xplainer::link {
namespace {

constexpr int64_t kNanosecondPs = 1000;

}  // namespace

DerivedTypes::DerivedTypes(const Plane& plane, DerivedPlane& derived)
    : plane_(plane), derived_(derived) {
  for (TypeIndex type = 0; type < plane.types.size(); ++type) {
    by_name_.try_emplace(plane.types[type].name, type);
  }
}

TypeIndex DerivedTypes::Named(std::string_view name, std::string_view display_name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    const TypeIndex type = Add(name, display_name);
    by_name_.emplace(derived_.types.back().name, type);
    return type;
  }
  TypeIndex& type = found->second;
  if (display_name.empty()) return type;
  if (type >= plane_.types.size()) {
    std::string_view& shown = derived_.types[type - plane_.types.size()].display_name;
    if (shown.empty()) shown = derived_.texts.Keep(display_name);
  } else if (plane_.types[type].display_name.empty()) {
    type = Add(name, display_name);
  }
  return type;
}

TypeIndex DerivedTypes::Add(std::string_view name, std::string_view display_name) {
  derived_.types.push_back(
      {.name = derived_.texts.Keep(name), .display_name = derived_.texts.Keep(display_name)});
  return plane_.types.size() + derived_.types.size() - 1;
}

std::vector<std::string_view> WithinDepthLimit(std::vector<std::string_view> parts) {
  if (parts.size() <= kMostDerivedLevels) return parts;
  const std::string_view last = parts.back();
  parts.resize(kMostDerivedLevels);
  parts.back() = std::string_view(parts.back().begin(), last.end());
  return parts;
}

FrameworkStacks FrameworkStacks::Of(std::string_view op_name, std::string_view source,
                                    DerivedTypes& types) {
  FrameworkStacks stacks;
  if (!op_name.empty()) {
    const OpName op = OpName::Parse(op_name);
    for (const std::string_view scope : WithinDepthLimit(op.Scopes()))
      stacks.scopes.push_back(types.Named(scope));
    stacks.op = {types.Named(op_name, op.DisplayName())};
  }
  if (!source.empty()) stacks.source = {types.Named(source)};
  return stacks;
}

StackLine::StackLine(int64_t display_id, std::string name, Gaps gaps)
    : line_{.display_id = display_id, .name = std::move(name)}, gaps_(gaps) {}

void StackLine::Add(std::span<const TypeIndex> stack, TimeSpan span, int64_t group,
                    std::span<const int64_t> ranges) {
  if (stack.empty()) return;
  const auto range_at = [&](size_t depth) {
    return ranges.empty() ? std::nullopt : std::optional(ranges[depth]);
  };
  size_t depth = 0;
  for (; depth < std::min(stack.size(), open_.size()); ++depth) {
    if (!Continues(open_[depth], stack[depth], span, group, range_at(depth))) break;
    const uint32_t event = open_[depth].event;
    line_.duration_ps[event] =
        std::max(line_.duration_ps[event], span.end_ps - line_.start_ps[event]);
    line_.drawn_duration_ps[event] = line_.duration_ps[event];
  }
  CloseFrom(depth);
  for (; depth < stack.size(); ++depth) {
    open_.push_back({line_.Append(stack[depth], span, group), range_at(depth)});
  }
}

bool StackLine::Continues(const Open& open, TypeIndex type, TimeSpan span, int64_t group,
                          std::optional<int64_t> range) const {
  if (line_.type[open.event] != type || line_.group[open.event] != group) return false;
  if (open.range && range && open.range != range) return false;
  if (gaps_ == Gaps::kBridged || group != kNoGroup) return true;
  const int64_t duration_ps = line_.duration_ps[open.event];
  const int64_t gap_ps = span.start_ps - (line_.start_ps[open.event] + duration_ps);
  return gap_ps <= 0 || gap_ps - duration_ps <= duration_ps;
}

void StackLine::CloseFrom(size_t depth) {
  if (open_.size() > depth + 1) ShortenForDrawing(std::span(open_).subspan(depth));
  open_.resize(depth);
  if (depth > 0) return;
  for (StackLine* inner : enclosed_) inner->Close();
}

void StackLine::ShortenForDrawing(std::span<const Open> closing) {
  const int64_t most_ns = line_.duration_ps[closing.back().event] / kNanosecondPs - 1;
  int64_t cut_ns = 0;
  for (size_t depth = 1; depth < closing.size(); ++depth) {
    const uint32_t event = closing[depth].event;
    const uint32_t parent = closing[depth - 1].event;
    const bool same_span = line_.start_ps[event] == line_.start_ps[parent] &&
                           line_.duration_ps[event] == line_.duration_ps[parent];
    if (same_span && cut_ns < most_ns) ++cut_ns;
    line_.drawn_duration_ps[event] -= cut_ns * kNanosecondPs;
  }
}

}  // namespace xplainer::link
