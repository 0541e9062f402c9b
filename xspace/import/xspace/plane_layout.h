#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xspace/base/byte_source.h"

namespace xplainer::xspace {

// Where the parts of one stored XPlane lie in the source.
struct PlaneLayout {
  struct StoredLine {
    ByteRange range;
    int64_t timestamp_ns = 0;  // 0 also if it follows the events, until FindLateTimestamps.
  };

  int64_t id = 0;
  std::string name;
  ByteRange range;
  std::vector<StoredLine> lines;
  // Runs of whole fields.
  std::vector<ByteRange> stat_names;
  std::vector<ByteRange> types_and_stats;

  // Reads field headers only: the cost does not depend on the number of events.
  static PlaneLayout Scan(ByteWindow& window, ByteRange range);
  // The same for a plane whose end is missing. Keeps each whole event and name.
  static PlaneLayout ScanUpToCut(ByteWindow& window, ByteRange range);
};

// Protobuf lets a line's timestamp follow its events, where Scan does not look. Finds those of
// `lines`, which are all the lines of a file, unless its writer shows that it has none.
void FindLateTimestamps(ByteWindow& window, std::vector<PlaneLayout::StoredLine*> lines);

}  // namespace xplainer::xspace
