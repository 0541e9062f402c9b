// A host's tf.data stages over the whole capture, and the waiting that the ledger charges to each.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "convert/explain/explanation.h"
#include "convert/tools/registry/registry.h"
#include "convert/views/tf_data/pipelines.h"
#include "xspace/run/pipeline_ops.h"

namespace xplainer::pages::input_stages {
namespace {

struct Stage {
  std::string path;
  std::string consumer;  // The path of the stage that it feeds; empty for a pipeline's end.
  std::string name;
  int64_t calls = 0;
  int64_t time_ps = 0;
  std::vector<std::string> ops;
  double waited_ms = 0;
};

// By path.
using Stages = std::map<std::string, Stage>;

// An iterator is named after all that consume it: "Iterator::Root::Interleave[0]::TFRecord". Those
// become stages too, even if they have no event, and an Interleave's inputs are added up.
Stage& StageOf(std::string_view iterator, Stages& stages) {
  constexpr size_t kLongestPipeline = 100;
  Stage* stage = nullptr;
  iterator.remove_prefix(
      std::min(iterator.find_first_not_of(':', iterator.find(':')), iterator.size()));
  for (const std::string_view part :
       absl::StrSplit(iterator, absl::MaxSplits("::", kLongestPipeline))) {
    const std::string name(part.substr(0, part.find('[')));
    const std::string consumer = stage != nullptr ? stage->path : "";
    const std::string path = absl::StrCat(consumer, "/", name);
    stage = &stages.try_emplace(path, path, consumer, name).first->second;
  }
  return *stage;
}

Stages StagesOf(const Capture& capture) {
  Stages stages;
  if (!views::HasIterators(capture)) return stages;
  const Plane& host = *capture.FindPlane(PlaneKind::kHost);
  const std::vector<Stage*> by_type = host.MapTypes([&](const EventType& type) -> Stage* {
    if (!views::IsIteratorName(type.name)) return nullptr;
    Stage& stage = StageOf(type.name, stages);
    if (stage.ops.empty()) stage.ops = run::OpsOfStage(capture, type.name);
    return &stage;
  });
  for (Row row = 0; row < host.events.size(); ++row) {
    Stage* const stage = by_type[host.events.type[row]];
    if (stage == nullptr) continue;
    ++stage->calls;
    AddSaturating(stage->time_ps, host.events.duration_ps[row]);
  }
  return stages;
}

tools::Answer Run(const tools::Request& request) {
  Stages stages = StagesOf(*request.session.Open(0));
  const job::Job job(request.session.Summarize(explain::Explanation::kNeededParts));
  for (const Delay& delay : job.lead().DelaysOf(PART_INPUT)) {
    if (!views::IsIteratorName(delay.inside())) continue;
    StageOf(delay.inside(), stages).waited_ms += job.lead().PerStepMs(delay.time_ps());
  }
  std::vector<Stage> rows;
  for (auto& [path, stage] : stages) rows.push_back(std::move(stage));
  const emit::Columns<Stage> columns = {
      {"path", "", &Stage::path},
      {"consumer", "", &Stage::consumer},
      {"name", "", &Stage::name},
      {"calls", "", &Stage::calls},
      {"time_us", "", [](const Stage& stage) { return PsToUs(stage.time_ps); }},
      {"ops", "", [](const Stage& stage) { return absl::StrJoin(stage.ops, ", "); }},
      {"waited_ms", "", &Stage::waited_ms},
  };
  return tools::Answer::OneTable(emit::Table::Of(std::move(rows), columns));
}

const tools::RegisteredTool kTool({
    .name = "page:input_stages",
    .hosts = tools::Tool::Hosts::kOne,
    .offered = tools::Tool::Offered::kNowhere,
    .run = Run,
});

}  // namespace
}  // namespace xplainer::pages::input_stages
