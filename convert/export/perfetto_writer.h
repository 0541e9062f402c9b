#pragma once

// Perfetto's native format: a stream of TracePacket messages with track events.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/buffered_writer.h"
#include "xspace/model/stat.h"

namespace xplainer::exports {

class PerfettoWriter {
 public:
  using TrackId = uint64_t;

  struct FlowIds {
    std::vector<uint64_t> continuing;  // The flows that start at a slice or pass through it.
    std::vector<uint64_t> ending;
  };

  explicit PerfettoWriter(Sink& sink);

  // Labels are shown below the name. Returns the one group of the process's tracks.
  TrackId AddProcess(std::string_view name, std::string_view group_name,
                     std::span<const std::string> labels);
  // A group's tracks are shown by rank, and those of one name together.
  TrackId AddTrack(TrackId group, std::string_view name, int32_t rank);
  TrackId AddCounter(TrackId group, std::string_view name, std::string_view unit, int32_t rank);

  // A track's begins and ends come in time order, and nest.
  void Begin(TrackId track, uint64_t time_ns, std::string_view name, std::span<const Stat> args,
             const FlowIds& flows);
  void End(TrackId track, uint64_t time_ns);
  void Sample(TrackId counter, uint64_t time_ns, double value);

  void Flush() { out_.Flush(); }

 private:
  // Texts are sent once and then referred to by number.
  struct InternedTexts {
    uint64_t field = 0;
    absl::flat_hash_map<std::string, uint64_t> ids;
  };

  uint64_t Intern(InternedTexts& table, std::string_view text);
  void AppendArg(const Stat& arg);
  TrackId Describe(std::string fields);
  void StartEvent(TrackId track, uint64_t type);
  void FinishEvent(uint64_t time_ns);
  void FinishPacket();

  BufferedWriter out_;
  TrackId track_count_ = 0;
  uint64_t process_count_ = 0;
  InternedTexts event_names_;
  InternedTexts arg_names_;
  InternedTexts arg_texts_;
  // Messages being built, innermost first.
  std::string arg_;
  std::string event_;
  std::string interned_;
  std::string packet_;
};

}  // namespace xplainer::exports
