#include <algorithm>
#include <array>
#include <charconv>
#include <variant>
#include <vector>

#include "convert/render/trace_forms.h"
#include "convert/views/timeline/arg_reader.h"

namespace xplainer::render {
namespace {

constexpr uint32_t kHostPidOf2021 = 501;
constexpr std::string_view kHiddenIn2021[] = {"kernel_details", "level 0"};
constexpr std::string_view kFlowArgs[] = {"flow", "flow_2", "flow_3", "flow_4"};

struct Piece {
  const views::Track* track = nullptr;
  uint32_t pid = 0;
  uint32_t first = 0;
};

// An event's args as texts. For one thread.
class TextArgs {
 public:
  TextArgs(const views::Timeline& timeline, TraceLayout layout)
      : timeline_(timeline),
        with_flows_(layout == TraceLayout::kToday),
        reader_(timeline, with_flows_ ? std::span<const std::string_view>() : kHiddenIn2021) {}

  // Valid until the next call.
  std::span<const emit::FlatTrace::Arg> Read(const views::Track& track, uint32_t event) {
    const std::span<const Stat> stats = reader_.Read(track, event);
    if (digits_.size() < stats.size() + std::size(kFlowArgs)) {
      digits_.resize(stats.size() + std::size(kFlowArgs));
    }
    args_.clear();
    for (const Stat& stat : stats) args_.push_back({stat.name, AsText(stat)});
    if (with_flows_) AddFlows(timeline_.FlowsOf(track, event));
    return args_;
  }

 private:
  void AddFlows(const link::EventFlows& flows) {
    for (size_t i = 0; i < std::min(flows.size(), std::size(kFlowArgs)); ++i) {
      const auto place =
          std::ranges::lower_bound(args_, kFlowArgs[i], {}, &emit::FlatTrace::Arg::name);
      if (place != args_.end() && place->name == kFlowArgs[i]) continue;
      args_.insert(place, {kFlowArgs[i], Number(flows[i].Packed())});
    }
  }

  std::string_view AsText(const Stat& stat) {
    const auto& value = stat.value;
    if (const auto* text = std::get_if<std::string_view>(&value)) return *text;
    if (const auto* integer = std::get_if<int64_t>(&value)) return Number(*integer);
    if (const auto* integer = std::get_if<uint64_t>(&value)) return Number(*integer);
    if (const auto* real = std::get_if<double>(&value)) {
      return Number(*real, std::chars_format::general, /*precision=*/6);
    }
    return "<opaque bytes>";
  }

  // The text of the arg that is added next.
  template <typename... Arguments>
  std::string_view Number(Arguments... arguments) {
    auto& digits = digits_[args_.size()];
    return {digits.data(),
            std::to_chars(digits.data(), digits.data() + digits.size(), arguments...).ptr};
  }

  const views::Timeline& timeline_;
  const bool with_flows_;
  views::ArgReader reader_;
  std::vector<emit::FlatTrace::Arg> args_;
  std::vector<std::array<char, 24>> digits_;
};

void ReadPiece(const views::Timeline& timeline, TraceLayout layout, Piece piece,
               emit::FlatTrace::Visit visit) {
  const views::Track& track = *piece.track;
  TextArgs args(timeline, layout);
  const uint32_t end =
      piece.first + std::min(track.size() - piece.first, emit::FlatTrace::kPieceEvents);
  for (uint32_t event = piece.first; event < end; ++event) {
    if (track.label(event).hidden) continue;
    visit({.pid = piece.pid,
           .tid = track.tid,
           .name = track.label(event).name,
           .start_ps = track.start_ps[event],
           .duration_ps = track.drawn_duration_ps[event],
           .args = args.Read(track, event)});
  }
}

// A process without threads is named only if it is a host or the capture's main kind of device.
bool IsListed(const views::Process& process, const Capture& capture) {
  const Plane& plane = *process.plane;
  if (!process.tracks.empty() || plane.is_host() || plane.kind == PlaneKind::kGpu) return true;
  if (capture.Has(PlaneKind::kGpu)) return false;
  return plane.is_tpu() ||
         !(capture.Has(PlaneKind::kTensorCore) || capture.Has(PlaneKind::kSparseCore));
}

}  // namespace

emit::FlatTrace WholeTrace(const views::Timeline& timeline, TraceLayout layout) {
  views::PidLayout pid_layout = {.custom_devices_move_up = true};
  if (layout == TraceLayout::kOf2021) pid_layout.first_host = kHostPidOf2021;
  const std::vector<uint32_t> pids = timeline.Pids(pid_layout);

  emit::FlatTrace trace;
  trace.losses = timeline.capture().losses;
  std::vector<Piece> pieces;
  for (size_t index = 0; index < pids.size(); ++index) {
    const views::Process& process = timeline.processes()[index];
    if (!IsListed(process, timeline.capture())) continue;
    emit::FlatTrace::Process& listed = trace.processes[pids[index]];
    listed.name = process.plane->name;
    for (const views::Track& track : process.tracks) {
      listed.threads[track.tid] = track.name;
      for (size_t first = 0; first < track.size(); first += emit::FlatTrace::kPieceEvents) {
        pieces.push_back({&track, pids[index], static_cast<uint32_t>(first)});
      }
    }
  }
  std::ranges::stable_partition(pieces, [](Piece piece) { return piece.track->plane->is_host(); });
  trace.piece_count = pieces.size();
  trace.read_piece = [&timeline, layout, pieces = std::move(pieces)](size_t piece,
                                                                     emit::FlatTrace::Visit visit) {
    ReadPiece(timeline, layout, pieces[piece], visit);
  };
  return trace;
}

}  // namespace xplainer::render
