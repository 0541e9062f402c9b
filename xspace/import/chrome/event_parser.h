#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

// JSON that nests deeper is refused.
constexpr int kDeepestJsonNesting = 100;

// The length of the JSON white space that `text` starts with.
size_t LeadingSpace(std::string_view text);

// Spares threads the lock of the table that they share.
class TextCache {
 public:
  explicit TextCache(TextTable& texts) : texts_(texts) {}
  TextId Intern(std::string_view text);

 private:
  TextTable& texts_;
  absl::flat_hash_map<std::string, TextId> ids_;
};

// What a stretch of the event array holds.
struct ParsedEvents {
  enum class Stop : uint8_t {
    kBetweenEvents,  // The text ended after a whole event.
    kWithinEvent,    // The text ended within the event at `consumed`.
    kArrayEnd,       // `consumed` includes the bracket.
    kMalformed,      // At `consumed`, because of `error`.
  };

  std::vector<TraceEvent> events;  // Their arguments lie one after another in `packed_args`.
  std::string packed_args;
  Stop stop = Stop::kBetweenEvents;
  size_t consumed = 0;
  std::string error;
  size_t mended_values = 0;
};

// Parses `text`, which starts between two events. It mends in place what Kineto is known to write
// that is not JSON: bare `inf`, `nan` and `N/A`, and control characters and lone backslashes in
// strings.
void ParseEvents(std::string& text, TextCache& texts, ParsedEvents& parsed);

}  // namespace xplainer::chrome
