#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

struct ParsedEvents {
  std::vector<TraceEvent> events;  // Their arguments lie one after another in `packed_args`.
  std::string packed_args;
};

// Turns strict JSON into events, with simdjson. For one thread; several may share `texts`.
class EventParser {
 public:
  explicit EventParser(TextTable& texts);
  ~EventParser();

  // Replaces `parsed` by the events of `json`, which are objects with a comma between each two.
  // False, with no events, if it is anything else or needs mending.
  bool Parse(std::string_view json, ParsedEvents& parsed);

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace xplainer::chrome
