#pragma once

// Decides the plane and line of each event, and writes events there.

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xspace/import/chrome/roles.h"
#include "xspace/import/xspace/xspace_writer.h"
#include "xspace/model/id_map.h"

namespace xplainer::chrome {

// A plane being written from a trace's texts.
class TracePlane {
 public:
  TracePlane(xspace::PlaneWriter& writer, const TextTable& texts)
      : writer_(writer), texts_(texts) {}

  // A new line. It gets `wanted_id` if that is free and usual.
  xspace::PlaneWriter::LineHandle AddLine(std::optional<int64_t> wanted_id);
  // Text values of the stats are TextIds, like their keys.
  void AddEvent(xspace::PlaneWriter::LineHandle line, TextId name, TextId display_name,
                const TraceEvent& event, std::span<const Arg> stats);
  xspace::PlaneWriter& writer() { return writer_; }

 private:
  xspace::PlaneWriter::TextHandle Handle(TextId text);

  xspace::PlaneWriter& writer_;
  const TextTable& texts_;
  IdMap<xspace::PlaneWriter::TextHandle> text_handles_;
  absl::flat_hash_map<std::pair<TextId, TextId>, xspace::PlaneWriter::TypeHandle> types_;
  absl::flat_hash_set<int64_t> line_ids_;
  int64_t spare_line_id_ = 1;
  std::vector<xspace::PlaneWriter::HandleStat> stats_;
};

// The host's processes share "/host:CPU". A device's work goes to "/device:GPU:N", a line for each
// stream. Everything else goes to a custom plane for its process, where no summary counts it.
class TraceLayout {
 public:
  struct Place {
    TracePlane* plane = nullptr;
    xspace::PlaneWriter::LineHandle line = {};
  };

  TraceLayout(const Trace& trace, std::span<const Role> roles, xspace::XSpaceWriter& space);

  Place PlaceOf(const TraceEvent& event, Role role);
  // The position of the work's plane among the GPU planes.
  int64_t GpuPosition(const TraceEvent& work) const { return gpu_positions_[work.thread]; }

 private:
  enum class Track : uint8_t { kThread, kStream, kSteps, kAsync, kCounters };

  void AddGpuPlanes(std::span<const Role> roles);
  TracePlane& AddPlane(int64_t id, std::string_view name);
  TracePlane& PlaneOfProcess(uint32_t process);
  Place AddPlace(Track track, const TraceEvent& event);

  const Trace& trace_;
  xspace::XSpaceWriter& space_;
  std::deque<TracePlane> planes_;
  TracePlane* host_ = nullptr;
  std::vector<bool> is_host_process_;
  std::vector<TracePlane*> gpus_;
  std::vector<int64_t> gpu_positions_;      // By thread.
  std::vector<std::string> stream_names_;   // By thread.
  std::vector<TracePlane*> custom_planes_;  // By process.
  absl::flat_hash_set<std::string> custom_names_;
  TracePlane* profiler_plane_ = nullptr;
  // By track, thread or process, and category.
  absl::flat_hash_map<std::tuple<Track, uint32_t, TextId>, Place> places_;
};

}  // namespace xplainer::chrome
