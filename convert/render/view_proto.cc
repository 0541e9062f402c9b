#include <zstd.h>

#include <memory>
#include <new>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "convert/render/trace_forms.h"
#include "convert/views/timeline/arg_reader.h"
#include "xspace/base/parallel.h"
#include "xspace/base/wire.h"

namespace xplainer::render {
namespace {

using wire::AppendBytesField;
using wire::AppendVarint;
using wire::AppendVarintField;

// The field numbers of protos/trace_window.proto.
enum WindowField : uint8_t {
  kCompleteEvents = 1,
  kCounterEvents,
  kAsyncEvents,
  kMetadata,
  kInternedStrings,
  kDetails,
  kFullStartPs,
  kFullEndPs,
};
enum SeriesField : uint8_t { kSeriesMetadata = 1, kDeltas, kDurations, kNameRefs, kEventMetadata };
enum SeriesMetadataField : uint8_t { kProcessId = 1, kThreadId, kNameRef, kUnitRef };
enum EventField : uint8_t { kFlowId = 1, kFlowCategory, kGroupId, kSerial, kReal, kNatural };
enum ProcessOrThreadField : uint8_t { kName = 1, kId, kSortIndex, kThreads };
enum MetadataField : uint8_t { kProcesses = 1 };
enum DetailField : uint8_t { kDetailName = 1, kDetailValue };

void AppendUnlessZero(std::string& out, uint64_t field, uint64_t value) {
  if (value != 0) AppendVarintField(out, field, value);
}

// The texts that a view's events refer to. Numbers them up front, so that series can be encoded
// side by side.
class Strings {
 public:
  explicit Strings(const views::TraceView& view) {
    Intern("");
    for (uint8_t type = 0; type < link::Flow::kTypeCount; ++type) {
      categories_.push_back(Intern(link::Flow{.type = type}.category()));
    }
    for (const views::Series& series : view.series) {
      const views::Track& track = *series.track;
      std::vector<uint32_t>& refs = by_label_[track.labels.data()];
      refs.resize(track.labels.size());
      for (const uint32_t event : series.events) {
        uint32_t& ref = refs[track.label_index[event]];
        if (ref == 0) ref = Intern(track.label(event).name);
      }
      if (series.form != views::EventForm::kSample) continue;
      views::ArgReader args(view.hosts[series.host].timeline());
      units_[&series] = Intern(args.ReadSample(track, series.events[0]).name);
    }
  }

  // By label.
  std::span<const uint32_t> Names(const views::Track& track) const {
    return by_label_.at(track.labels.data());
  }
  uint32_t Category(const link::Flow& flow) const { return categories_[flow.type]; }
  uint32_t Unit(const views::Series& counter) const { return units_.at(&counter); }
  const std::vector<std::string_view>& all() const { return texts_; }

 private:
  uint32_t Intern(std::string_view text) {
    const auto [entry, added] = by_text_.try_emplace(text, texts_.size());
    if (added) texts_.push_back(text);
    return entry->second;
  }

  std::vector<std::string_view> texts_;
  absl::flat_hash_map<std::string_view, uint32_t> by_text_;
  absl::flat_hash_map<const views::Label*, std::vector<uint32_t>> by_label_;  // By process.
  absl::flat_hash_map<const views::Series*, uint32_t> units_;
  std::vector<uint32_t> categories_;
};

void AppendSample(const Stat& sample, std::string& metadata) {
  if (std::holds_alternative<uint64_t>(sample.value) || sample.Int().value_or(-1) >= 0) {
    AppendVarintField(metadata, kNatural, sample.Int().value_or(0));
  } else if (const std::optional<double> real = sample.Double()) {
    wire::AppendDoubleField(metadata, kReal, *real);
  }
}

std::string EncodeSeriesMetadata(const views::TraceHost& host, const views::Series& series,
                                 const Strings& strings) {
  const views::Track& track = *series.track;
  std::string metadata;
  AppendVarintField(metadata, kProcessId, host.Pid(track));
  if (series.form == views::EventForm::kSlice) {
    AppendUnlessZero(metadata, kThreadId, track.tid);
  } else {
    AppendUnlessZero(metadata, kNameRef, strings.Names(track)[track.label_index[series.events[0]]]);
  }
  if (series.form == views::EventForm::kSample)
    AppendUnlessZero(metadata, kUnitRef, strings.Unit(series));
  return metadata;
}

std::string EncodeEventMetadata(const views::TraceHost& host, const views::Series& series,
                                const Strings& strings) {
  const views::Timeline& timeline = host.timeline();
  const views::Track& track = *series.track;
  std::optional<views::ArgReader> samples;
  if (series.form == views::EventForm::kSample) samples.emplace(timeline);
  std::string fields;
  std::string metadata;
  for (const uint32_t event : series.events) {
    metadata.clear();
    if (const link::EventFlows flows = timeline.FlowsOf(track, event); !flows.empty()) {
      AppendUnlessZero(metadata, kFlowId, flows[0].IdOnHost(host.position));
      AppendUnlessZero(metadata, kFlowCategory, strings.Category(flows[0]));
    }
    AppendUnlessZero(metadata, kGroupId, std::max<int64_t>(timeline.GroupOf(track, event), 0));
    if (samples) {
      AppendSample(samples->ReadSample(track, event), metadata);
    } else {
      AppendUnlessZero(metadata, kSerial, host.index->Serial(track, event));
    }
    AppendBytesField(fields, kEventMetadata, metadata);
  }
  return fields;
}

// As a field of the window.
std::string EncodeSeries(const views::TraceHost& host, const views::Series& series,
                         const Strings& strings) {
  const views::Track& track = *series.track;
  std::string message;
  AppendBytesField(message, kSeriesMetadata, EncodeSeriesMetadata(host, series, strings));
  const auto append_packed = [&](SeriesField field, auto value_of) {
    std::string values;
    for (const uint32_t event : series.events) AppendVarint(values, value_of(event));
    AppendBytesField(message, field, values);
  };
  append_packed(kDeltas, [&, previous_ps = -host.shift_ps](uint32_t event) mutable {
    return track.start_ps[event] - std::exchange(previous_ps, track.start_ps[event]);
  });
  if (series.form != views::EventForm::kSample) {
    append_packed(kDurations, [&](uint32_t event) { return track.drawn_duration_ps[event]; });
  }
  if (series.form == views::EventForm::kSlice) {
    append_packed(kNameRefs, [&, names = strings.Names(track)](uint32_t event) {
      return names[track.label_index[event]];
    });
  }
  message += EncodeEventMetadata(host, series, strings);

  WindowField field = kCompleteEvents;
  if (series.form == views::EventForm::kSample) field = kCounterEvents;
  if (series.form == views::EventForm::kAsync) field = kAsyncEvents;
  std::string encoded;
  AppendBytesField(encoded, field, message);
  return encoded;
}

std::string EncodeProcessOrThread(std::string_view name, uint64_t id) {
  std::string message;
  AppendBytesField(message, kName, name);
  AppendUnlessZero(message, kId, id);
  AppendVarintField(message, kSortIndex, id);
  return message;
}

std::string EncodeProcesses(const views::TraceView& view) {
  std::string metadata;
  for (const views::TraceHost& host : view.hosts) {
    for (const views::Process& process : host.timeline().processes()) {
      if (process.tracks.empty()) continue;
      std::string message = EncodeProcessOrThread(host.NameOf(process), host.Pid(process));
      for (const views::Track* thread : host.Threads(process)) {
        AppendBytesField(message, kThreads, EncodeProcessOrThread(thread->name, thread->tid));
      }
      AppendBytesField(metadata, kProcesses, message);
    }
  }
  return metadata;
}

// Every field but the series.
std::string EncodeRest(const views::TraceView& view, const Strings& strings) {
  std::string fields;
  AppendBytesField(fields, kMetadata, EncodeProcesses(view));
  for (const std::string_view text : strings.all())
    AppendBytesField(fields, kInternedStrings, text);
  const auto append_detail = [&](std::string_view name, bool value) {
    std::string detail;
    AppendBytesField(detail, kDetailName, name);
    AppendUnlessZero(detail, kDetailValue, value ? 1 : 0);
    AppendBytesField(fields, kDetails, detail);
  };
  append_detail("mpmd_pipeline_view", false);
  if (view.HasTpu()) append_detail("full_dma", view.full_dma);
  if (const TimeSpan span = view.FullSpan(); !span.is_none()) {
    AppendVarintField(fields, kFullStartPs, span.start_ps);
    AppendVarintField(fields, kFullEndPs, span.end_ps);
  }
  return fields;
}

void WriteZstandardFrame(std::string_view content, Sink& sink) {
  Buffer<char> frame(ZSTD_compressBound(content.size()));
  const size_t size = ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(),
                                    /*compressionLevel=*/1);
  // With room for the worst case, only an allocation can fail.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  sink.Write({frame.data(), size});
}

}  // namespace

void WriteViewProto(const views::TraceView& view, Sink& sink) {
  const Strings strings(view);
  std::vector<std::string> parts(view.series.size());
  ParallelFor(parts.size(), [&](size_t i) {
    parts[i] = EncodeSeries(view.hosts[view.series[i].host], view.series[i], strings);
  });
  parts.push_back(EncodeRest(view, strings));
  WriteZstandardFrame(absl::StrJoin(parts, ""), sink);
}

}  // namespace xplainer::render
