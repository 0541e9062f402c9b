#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"
#include "xspace/hlo/module.h"
#include "xspace/model/graph.h"

namespace xplainer::tools {

// A compiled program or an importer's graph, with the capture that keeps it alive.
struct ChosenModule {
  std::shared_ptr<const Capture> capture;
  const hlo::Module* module = nullptr;  // Exactly one of these is set.
  const Graph* graph = nullptr;

  const std::string& name() const { return module != nullptr ? module->name() : graph->name; }
};

bool HasModules(const Capture& capture);

// Of all hosts' programs and graphs, sorted.
std::vector<std::string> ModuleNames(const session::Session& session);

// What `module_name` or else `program_id` names, on the first host that has it. Empty if the
// request has neither. Throws if it does not exist or is damaged.
std::optional<ChosenModule> RequestedModule(const Request& request);

// The first with the highest score, among those that have one. `score` may run on several threads.
// Adds a note for each module that is damaged.
std::optional<ChosenModule> BestModule(
    const session::Session& session,
    const std::function<std::optional<double>(const ChosenModule&)>& score,
    std::vector<std::string>& notes);

// Why a session has no modules, and how to record some.
Error NoModulesError();

}  // namespace xplainer::tools
