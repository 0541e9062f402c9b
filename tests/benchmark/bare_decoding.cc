// The floor that the tools are measured against: on all cores, decodes every event and stat of an
// XSpace, and keeps nothing. Prints the count of events and a checksum.

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iostream>
#include <vector>

#include "xspace/base/parallel.h"
#include "xspace/base/wire.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer {
namespace {

// Returns a sum of the message's numbers, so that none can be left undecoded.
template <typename DecodeChild>
[[gnu::always_inline]] inline uint64_t Decode(wire::Reader message, uint64_t child_tag,
                                              DecodeChild decode_child) {
  uint64_t sum = 0;
  while (!message.done()) {
    const uint64_t tag = message.Varint();
    if (tag == child_tag) {
      sum += decode_child(message.Message());
    } else if (wire::TypeOf(tag) == wire::kVarint) {
      sum += message.Varint();
    } else if (wire::TypeOf(tag) == wire::kBytes) {
      sum += message.Bytes().size();
    } else {
      sum += message.Fixed64();
    }
  }
  return sum;
}

struct Totals {
  uint64_t event_count = 0;
  uint64_t checksum = 0;
};

Totals DecodeLine(wire::Reader line) {
  Totals totals;
  const auto text = [](wire::Reader value) { return value.remaining(); };
  const auto stat = [&](wire::Reader message) { return Decode(message, tags::kStatText, text); };
  const auto event = [&](wire::Reader message) {
    ++totals.event_count;
    return Decode(message, tags::kEventStat, stat);
  };
  totals.checksum = Decode(line, tags::kLineEvent, event);
  return totals;
}

void DecodeSpace(std::string_view bytes) {
  std::vector<wire::Reader> lines;
  const auto line = [&](wire::Reader message) { return lines.emplace_back(message).remaining(); };
  const auto plane = [&](wire::Reader message) { return Decode(message, tags::kPlaneLine, line); };
  Totals all = {.checksum = Decode(wire::Reader(bytes), tags::kSpacePlane, plane)};
  // The longest first, so that the threads finish together.
  std::ranges::sort(lines, std::greater(), &wire::Reader::remaining);
  std::vector<Totals> by_line(lines.size());
  ParallelFor(lines.size(), [&](size_t i) { by_line[i] = DecodeLine(lines[i]); });
  for (const Totals& totals : by_line) {
    all.event_count += totals.event_count;
    all.checksum += totals.checksum;
  }
  std::cout << all.event_count << " " << all.checksum << "\n";
}

}  // namespace
}  // namespace xplainer

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const size_t size = std::filesystem::file_size(argv[1]);
  const void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);
  if (bytes == MAP_FAILED) return 1;
  xplainer::DecodeSpace({static_cast<const char*>(bytes), size});
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
