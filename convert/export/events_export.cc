#include <charconv>
#include <optional>

#include <utility>
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/emit/csv.h"
#include "convert/export/clock.h"
#include "convert/export/event_origins.h"
#include "convert/export/registry/exporter.h"
#include "convert/views/timeline/timeline.h"
#include "xspace/base/buffered_writer.h"
#include "xspace/link/nesting.h"
#include "xspace/model/output_marks.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/self_times.h"
#include "xspace/run/steps.h"

namespace xplainer::exports::events_export {
namespace {

constexpr std::string_view kHeader =
    "host,device,line,name,start_us,duration_us,self_time_us,step,scope,op,source,step_name,"
    "derived";
constexpr std::string_view kVerbatim = "verbatim";

// Exactly, and always with a point so that readers take the column for a real number.
void AppendMicroseconds(std::string& out, __int128 ps) {
  constexpr uint64_t kPsPerUs = 1'000'000;
  if (ps < 0) out += '-';
  const __int128 size = ps < 0 ? -ps : ps;
  // Dividing 128 bits is slow, and is only needed between hosts whose clocks are unrelated.
  const uint64_t whole = size <= UINT64_MAX ? static_cast<uint64_t>(size) / kPsPerUs
                                            : static_cast<uint64_t>(size / kPsPerUs);
  char digits[32];
  char* const point = std::to_chars(digits, std::end(digits), whole).ptr;
  const uint64_t fraction = static_cast<uint64_t>(size) - whole * kPsPerUs;
  char* end = std::to_chars(point, std::end(digits), kPsPerUs + fraction).ptr;
  *point = '.';
  while (end - point > 2 && end[-1] == '0') --end;
  out.append(digits, end - digits);
}

std::vector<int64_t> SelfTimesPs(const Capture& capture, const views::Track& track) {
  std::vector<int64_t> self_ps(track.size());
  const auto& gpus = capture.Cached<run::GpuWork>();
  if (const auto* gpu =
          track.stored != nullptr ? gpus.DeviceOf(*track.plane, *track.stored) : nullptr) {
    for (uint32_t event = 0; event < track.size(); ++event)
      self_ps[event] = gpu->self_ps(track.row(event));
    return self_ps;
  }
  run::SelfTimes times([&](uint32_t event, int64_t ps) { self_ps[event] += ps; });
  const bool has_async = (track.keys() & MaskOf(StatKey::kAsync)) != 0;
  for (uint32_t event = 0; event < track.size(); ++event) {
    const views::Label& label = track.label(event);
    if (label.async || (has_async && link::IsAsync(track.plane->events.stats(track.row(event))))) {
      self_ps[event] = track.duration_ps[event];
    } else if (!label.hidden) {
      times.Add({track.start_ps[event], track.start_ps[event] + track.duration_ps[event]}, event);
    }
  }
  times.Finish();
  return self_ps;
}

// A last column that only an incomplete run has. Its first row says what is missing.
class LossColumn {
 public:
  explicit LossColumn(std::span<const std::string> losses) : exists_(!losses.empty()) {
    if (exists_)
      unwritten_ = emit::CsvQuoted(absl::StrCat(kExportedLoss, absl::StrJoin(losses, "; ")));
  }

  std::string_view HeaderEnd() const { return exists_ ? ",loss\n" : "\n"; }

  void EndRow(BufferedWriter& out) {
    if (exists_) out.Add(",", std::exchange(unwritten_, ""));
    out.pending() += '\n';
  }

 private:
  const bool exists_;
  std::string unwritten_;
};

// Writes one host's rows. Each distinct text is quoted once.
class HostRows {
 public:
  HostRows(const Capture& capture, __int128 shift_ps, bool verbatim, LossColumn& loss, Sink& sink)
      : capture_(capture),
        timeline_(capture.Cached<views::Timeline>()),
        steps_(capture.Cached<run::Steps>()),
        shift_ps_(shift_ps),
        verbatim_(verbatim),
        loss_(loss),
        out_(sink) {}

  void Write() {
    for (const views::Process& process : timeline_.processes()) {
      if (process.tracks.empty()) continue;
      origins_.emplace(capture_, *process.plane);
      origin_fields_.clear();
      name_fields_.assign(process.tracks[0].labels.size(), "");
      for (const views::Track& track : process.tracks) {
        if (!track.counters) WriteTrack(track);
      }
    }
    out_.Flush();
  }

 private:
  struct StepFields {
    std::string id;
    std::string name;
  };

  // With its comma. An empty field is null.
  std::string Field(std::string_view text) const {
    if (text.empty()) return ",";
    const bool guard = !verbatim_ && emit::StartsLikeFormula(text);
    return emit::CsvQuoted(guard ? absl::StrCat("'", text) : text) + ",";
  }

  void WriteTrack(const views::Track& track) {
    const std::string place = Field(capture_.host) + Field(track.plane->name) + Field(track.name);
    const bool is_derived = track.stored == nullptr || track.stored->is_derived();
    const std::vector<int64_t> self_ps = SelfTimesPs(capture_, track);
    for (uint32_t event = 0; event < track.size(); ++event) {
      if (track.label(event).hidden) continue;
      std::string& name = name_fields_[track.label_index[event]];
      if (name.empty()) name = Field(track.label(event).name);
      out_.Add(place, name);
      for (const __int128 ps : {track.start_ps[event] + shift_ps_,
                                __int128{track.duration_ps[event]}, __int128{self_ps[event]}}) {
        AppendMicroseconds(out_.pending(), ps);
        out_.pending() += ',';
      }
      const StepFields& step = FieldsOf(StepOf(track, event));
      out_.Add(step.id, is_derived ? ",,," : OriginOf(track.row(event)), step.name,
               is_derived ? "true" : "false");
      loss_.EndRow(out_);
    }
  }

  const run::Step* StepOf(const views::Track& track, uint32_t event) const {
    if (steps_.source() == WHOLE_CAPTURE) return nullptr;
    const TimeSpan span = {track.start_ps[event], track.start_ps[event] + track.duration_ps[event]};
    return steps_.Of(*track.plane, timeline_.GroupOf(track, event), span);
  }

  const StepFields& FieldsOf(const run::Step* step) {
    const auto [entry, added] = step_fields_.try_emplace(step, StepFields{",", ","});
    if (added && step != nullptr)
      entry->second = {absl::StrCat(step->number, ","), Field(step->name)};
    return entry->second;
  }

  std::string_view OriginOf(Row row) {
    if (row == kNoRow) return ",,,";
    const uint32_t number = origins_->NumberOf(row);
    if (number == origin_fields_.size()) {
      const EventOrigin origin = origins_->Describe(row);
      origin_fields_.push_back(Field(origin.scope) + Field(origin.op) + Field(origin.source));
    }
    return origin_fields_[number];
  }

  const Capture& capture_;
  const views::Timeline& timeline_;
  const run::Steps& steps_;
  const __int128 shift_ps_;
  const bool verbatim_;
  LossColumn& loss_;
  BufferedWriter out_;
  absl::flat_hash_map<const run::Step*, StepFields> step_fields_;
  // Of the process being written.
  std::optional<EventOrigins> origins_;
  std::vector<std::string> origin_fields_;
  std::vector<std::string> name_fields_;
};

void Run(const ExportRequest& request, ExportTarget& target) {
  target.WriteFile([&](Sink& sink) {
    int64_t first_origin_ns = 0;
    std::optional<LossColumn> loss;
    for (size_t host = 0; host < request.session.host_count(); ++host) {
      const std::shared_ptr<const Capture> capture = request.session.Open(host);
      for (const std::string& note : capture->Cached<views::Timeline>().Notes()) target.Note(note);
      if (!loss) {
        // A session of several hosts has read them all already, and so knows every loss.
        loss.emplace(request.session.Losses());
        sink.Write(absl::StrCat(kHeader, loss->HeaderEnd()));
        first_origin_ns = ClockOriginNs(*capture);
      }
      const __int128 shift_ps = (__int128{ClockOriginNs(*capture)} - first_origin_ns) * 1000;
      HostRows(*capture, shift_ps, request.dialect == kVerbatim, *loss, sink).Write();
    }
  });
}

const RegisteredExporter kExporter({
    .name = "events",
    .description = "CSV with a row for each event of the timeline",
    .dialects = {kVerbatim},
    .run = Run,
});

}  // namespace
}  // namespace xplainer::exports::events_export
