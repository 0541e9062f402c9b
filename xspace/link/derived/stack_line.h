#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/derived/derived_lines.h"

namespace xplainer::link {

// Event types, outermost first.
using TypeStack = std::vector<TypeIndex>;

// Bounds how many derived events one stored event can cause.
constexpr size_t kMostDerivedLevels = 128;

// Takes consecutive parts of one text. Those past the limit become one with the last within it.
std::vector<std::string_view> WithinDepthLimit(std::vector<std::string_view> parts);

// Finds or adds the types of a plane's derived events.
class DerivedTypes {
 public:
  DerivedTypes(const Plane& plane, DerivedPlane& derived);

  // The one type of that name. The first display name given to it stays.
  TypeIndex Named(std::string_view name, std::string_view display_name = {});
  // A new type.
  TypeIndex Add(std::string_view name, std::string_view display_name);

 private:
  const Plane& plane_;
  DerivedPlane& derived_;
  absl::flat_hash_map<std::string_view, TypeIndex> by_name_;
};

// What a device's event adds to the lines of name scopes, framework ops and source code. A stack is
// empty where that is unknown.
struct FrameworkStacks {
  TypeStack scopes;
  TypeStack op;
  TypeStack source;

  static FrameworkStacks Of(std::string_view op_name, std::string_view source, DerivedTypes& types);
};

// Builds a line from a stack of names for each of a device's events, given in time order. At each
// depth, neighbours of one name and group become one event.
class StackLine {
 public:
  enum class Gaps : uint8_t {
    kBridged,
    // An event outside any group ends at a gap of more than twice its length.
    kSplitUngrouped,
  };

  StackLine(int64_t display_id, std::string name, Gaps gaps);

  // No event of `inner` then crosses the border of an outermost event of this line.
  void Encloses(StackLine& inner) { enclosed_.push_back(&inner); }

  // An empty stack changes nothing. `ranges`, if given, has an id for each depth that tells two
  // runs of one name apart.
  void Add(std::span<const TypeIndex> stack, TimeSpan span, int64_t group,
           std::span<const int64_t> ranges = {});
  // On the innermost event of the stack that was added last.
  void SetStat(const Stat& stat) { line_.SetStat(open_.back().event, stat); }
  void Close() { CloseFrom(0); }

  // Events that are still open are drawn at their full length.
  DerivedLine Take() && { return std::move(line_); }

 private:
  struct Open {
    uint32_t event = 0;
    std::optional<int64_t> range;
  };

  bool Continues(const Open& open, TypeIndex type, TimeSpan span, int64_t group,
                 std::optional<int64_t> range) const;
  void CloseFrom(size_t depth);
  void ShortenForDrawing(std::span<const Open> closing);

  DerivedLine line_;
  Gaps gaps_;
  std::vector<Open> open_;
  std::vector<StackLine*> enclosed_;
};

}  // namespace xplainer::link
