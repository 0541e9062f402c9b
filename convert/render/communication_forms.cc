// The section of `explain` on communication, as text and as JSON.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/communication_words.h"
#include "convert/render/explaining.h"
#include "xspace/vocabulary/collective_names.h"

namespace xplainer::render {
namespace {

std::optional<int64_t> IfPositive(int64_t count) {
  return count > 0 ? std::optional(count) : std::nullopt;
}

void WriteCostliestCollective(const job::CollectiveTotal& total, emit::JsonWriter& json) {
  json.BeginObject().Key("group").Text(total.group->Label());
  json.Key("collective").Text(vocabulary::NameOfKind(total.kind));
  json.Key("dtype").TextOrNull(total.costliest->element_type());
  json.Key("bytes").IntOrNull(total.bytes);
  json.Key("ranks").IntOrNull(IfPositive(total.group->size));
  json.Key("latency_us").Double(total.median_ps / 1e6);
  json.Key("algorithm_gb_per_s").DoubleOrNull(total.AlgorithmGbPerS());
  json.Key("bus_gb_per_s").DoubleOrNull(total.BusGbPerS());
  json.Key("complete").Bool(total.is_complete).EndObject();
}

void WriteBubbles(const job::Bubbles& bubbles, emit::JsonWriter& json) {
  json.BeginObject();
  json.Key("stages").IntOrNull(IfPositive(bubbles.stages));
  json.Key("microbatches").Double(bubbles.handovers);
  json.Key("ideal_share")
      .DoubleOrNull(bubbles.stages > 1 ? std::optional(bubbles.IdealShare()) : std::nullopt);
  const auto write_time = [&](std::string_view key, double ms) {
    json.Key(key).DoubleOrNull(bubbles.is_measured ? std::optional(ms) : std::nullopt);
  };
  write_time("bubble_ms", bubbles.ms());
  write_time("warm_up_ms", bubbles.warm_up_ms);
  write_time("steady_ms", bubbles.steady_ms);
  write_time("drain_ms", bubbles.drain_ms);
  json.EndObject();
}

}  // namespace

void WriteCommunicationJson(const job::Job& job, emit::JsonWriter& json) {
  const job::Communication& all = job.communication();
  if (all.empty()) {
    json.Null();
    return;
  }
  json.BeginObject().Key("total_ms").Double(all.total_ms).Key("exposed_ms").Double(all.exposed_ms);
  json.Key("hidden_share").Double(all.HiddenShare());
  json.Key("waiting_ms")
      .DoubleOrNull(all.tells_waiting ? std::optional(job.PartMs(PART_WAITING_FOR_PEERS))
                                      : std::nullopt);
  json.Key("count").DoubleOrNull(all.uses.empty() ? std::nullopt : std::optional(all.count));
  json.Key("bytes").DoubleOrNull(all.bytes);
  json.Key("unmatched").Int(all.unmatched).Key("ranks_seen").Int(all.ranks_seen);
  json.Key("ranks").IntOrNull(IfPositive(all.ranks));
  json.Key("parallelism").BeginArray();
  for (const Collective::Parallelism each : all.parallelisms)
    json.Text(vocabulary::NameOfParallelism(each).key);
  json.EndArray().Key("costliest");
  all.costliest != nullptr ? WriteCostliestCollective(*all.costliest, json) : void(json.Null());
  json.Key("pipeline");
  all.bubbles ? WriteBubbles(*all.bubbles, json) : void(json.Null());
  json.EndObject();
}

void AddCommunicationText(const job::Job& job, std::string& text) {
  const job::Communication& all = job.communication();
  if (all.empty()) return;
  std::string paragraph =
      absl::StrFormat("Communication takes %s a step, and computation hides %.0f%% of it.",
                      explain::FormatMs(all.total_ms), 100 * all.HiddenShare());
  if (all.costliest != nullptr) {
    const std::string_view purpose =
        vocabulary::NameOfParallelism(all.costliest->parallelism).label;
    absl::StrAppend(&paragraph, " The costliest is the ", explain::CollectiveName(*all.costliest),
                    purpose.empty() ? "" : ", for ", purpose, ": ",
                    explain::CollectiveSpeed(*all.costliest), ".");
  }
  text += "\n";
  AddWrapped(paragraph, text, "");
}

}  // namespace xplainer::render
