#include "convert/tools/common/module_choice.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/base/text.h"
#include "xspace/hlo/modules.h"

namespace xplainer::tools {
namespace {

std::span<const Graph> GraphsOf(const Capture& capture) {
  const auto* attached = capture.Attachment<Graphs>();
  return attached != nullptr ? attached->graphs : std::span<const Graph>();
}

// A comma would split a name in the list.
std::string Listed(std::string name) {
  std::ranges::replace(name, ',', '_');
  return name;
}

// A name without its id will do if only one program has it.
std::optional<uint64_t> ProgramNamed(const hlo::Modules& modules, const std::string& name) {
  std::vector<uint64_t> without_id;
  for (const uint64_t id : modules.program_ids()) {
    const std::string listed = Listed(modules.NameOf(id));
    if (listed == Listed(name)) return id;
    if (listed == absl::StrCat(Listed(name), "(", id, ")")) without_id.push_back(id);
  }
  if (without_id.size() > 1) {
    throw UsageError(absl::StrCat(without_id.size(), " modules are named ", name,
                                  "; add the id, as in ", modules.NameOf(without_id[0])));
  }
  return without_id.empty() ? std::nullopt : std::optional(without_id[0]);
}

}  // namespace

bool HasModules(const Capture& capture) { return !capture.Cached<hlo::Modules>().empty(); }

std::vector<std::string> ModuleNames(const session::Session& session) {
  std::set<std::string> names;
  for (size_t host = 0; host < session.host_count(); ++host) {
    const std::shared_ptr<const Capture> capture = session.Open(host);
    const auto& modules = capture->Cached<hlo::Modules>();
    for (const uint64_t id : modules.program_ids()) names.insert(Listed(modules.NameOf(id)));
    for (const Graph& graph : GraphsOf(*capture)) names.insert(graph.name);
  }
  return {names.begin(), names.end()};
}

std::optional<ChosenModule> RequestedModule(const Request& request) {
  const std::optional<std::string> name = request.params.Text("module_name");
  const std::optional<std::string> id_text = request.params.Text("program_id");
  if (!name && !id_text) return std::nullopt;
  uint64_t requested_id = 0;
  if (!name && !absl::SimpleAtoi(*id_text, &requested_id)) {
    throw UsageError("program_id must be a whole number, not '" + *id_text + "'");
  }
  for (size_t host = 0; host < request.session.host_count(); ++host) {
    const std::shared_ptr<const Capture> capture = request.session.Open(host);
    for (const Graph& graph : GraphsOf(*capture)) {
      if (graph.name == name) return ChosenModule{.capture = capture, .graph = &graph};
    }
    const auto& modules = capture->Cached<hlo::Modules>();
    const std::optional<uint64_t> id = name ? ProgramNamed(modules, *name) : requested_id;
    if (!id || !modules.Has(*id)) continue;
    if (const hlo::Module* module = modules.Find(*id)) return ChosenModule{capture, module};
    throw InputError(capture->path, "module " + modules.NameOf(*id) + " is damaged");
  }
  if (!name) throw NotFoundError("no module has the program id " + *id_text);
  const std::vector<std::string> names = ModuleNames(request.session);
  const std::vector<std::string_view> views(names.begin(), names.end());
  throw NotFoundError(absl::StrCat("no module is named '", *name, "'", DidYouMean(*name, views)));
}

std::optional<ChosenModule> BestModule(
    const session::Session& session,
    const std::function<std::optional<double>(const ChosenModule&)>& score,
    std::vector<std::string>& notes) {
  std::optional<ChosenModule> best;
  std::optional<double> best_score;
  std::set<std::string> seen;
  for (size_t host = 0; host < session.host_count(); ++host) {
    const std::shared_ptr<const Capture> capture = session.Open(host);
    const auto& modules = capture->Cached<hlo::Modules>();
    std::vector<uint64_t> ids = modules.program_ids();
    std::erase_if(ids, [&](uint64_t id) { return !seen.insert(modules.NameOf(id)).second; });
    std::vector<ChosenModule> candidates;
    for (size_t i = 0; const hlo::Module* module : modules.FindAll(ids)) {
      if (module != nullptr) candidates.push_back({capture, module});
      if (module == nullptr) notes.push_back(modules.Warnings({&ids[i], 1})[0]);
      ++i;
    }
    for (const Graph& graph : GraphsOf(*capture)) candidates.push_back({capture, nullptr, &graph});
    std::vector<std::optional<double>> scores(candidates.size());
    ParallelFor(scores.size(), [&](size_t i) { scores[i] = score(candidates[i]); });
    for (size_t i = 0; i < scores.size(); ++i) {
      if (scores[i] <= best_score) continue;
      best_score = scores[i];
      best = candidates[i];
    }
  }
  return best;
}

Error NoModulesError() {
  return NotFoundError(
      "the capture holds no readable compiled module; record a jitted JAX or XLA program with "
      "enable_hlo_proto left on");
}

}  // namespace xplainer::tools
