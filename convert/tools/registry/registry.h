#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "convert/session/session.h"
#include "convert/tools/registry/answer.h"
#include "convert/tools/registry/params.h"

namespace xplainer::tools {

struct Request {
  session::Session session;
  Params params;
};

struct Tool {
  enum class Hosts : uint8_t { kMerged, kOne };
  // Where the tool is offered. It answers wherever it is asked for.
  enum class Offered : uint8_t { kEverywhere, kCommandLine, kServer, kNowhere };

  // How the tool answers for a run that has a result in place of events.
  struct Stored {
    std::string_view suffix;  // Empty if no result of it is ever stored.
    Answer (*lay_out)(const ByteSource& file) = nullptr;
  };

  // What XProf's HTTP clients expect of the tool.
  struct Served {
    // What the route `hosts` lists for a run of several.
    enum class HostMenu : uint8_t { kEach, kMerged, kMergedAndEach };

    HostMenu host_menu = HostMenu::kEach;
    std::string_view alias;  // Another name that clients ask for it by.
    // If set, clients may name the one host in `hosts`, and those who list more are sent there.
    std::string_view tool_for_several_hosts;
    Params::Map default_params;
    bool is_warmed_by_default = false;
    // The answer for one host draws on the others, whom it waits for.
    bool compares_hosts = false;
  };

  std::string_view name;
  std::string_view description;  // One line for --help.
  Hosts hosts = Hosts::kMerged;
  Offered offered = Offered::kEverywhere;
  // The parameters that `run` reads. One that reads `hosts` is served with all of a run's.
  std::vector<std::string_view> params;
  // One of them that only XProf's clients send, and that --help leaves out.
  std::string_view unlisted_param;
  // Whether a host has data for it; null for always. Keep it cheap.
  bool (*applies)(const Capture&) = nullptr;
  Answer (*run)(const Request&) = nullptr;
  Stored stored;
  // Whether `run` needs only the session's summary, so that a stored one serves.
  bool reads_only_summary = false;
  // As `applies`, for a stored summary.
  bool (*applies_to_summary)(const Summary&) = nullptr;
  Served served;
  Readable readable;

  bool Reads(std::string_view param) const;
  // `given`, and those of `defaults` that it reads and that are not given.
  Params WithDefaults(const Params& given, const Params& defaults) const;
};

// A tool's file declares one of these at namespace scope, and that is all that adding a tool takes.
struct RegisteredTool {
  explicit RegisteredTool(Tool tool);
};

// In the order of XProf's menu, then by name.
std::vector<const Tool*> AllTools();

// Throws a usage error that suggests the nearest name.
const Tool& FindTool(std::string_view name);

// The tools offered in `place` that apply to any of the session's hosts, in the menu's order.
std::vector<const Tool*> ToolsFor(const session::Session& session, Tool::Offered place);
// The same for the command line and the server together.
std::vector<const Tool*> ToolsOfferedAnywhere(const session::Session& session);

// With it, even a run that exceeds the budget is decoded once for all tools that merge its hosts.
std::shared_ptr<session::CaptureCache> CacheForManyTools(size_t budget_bytes);

// A tool of one host gets the session's first, and the answer says so. So does a stored result.
// Unreadable hosts are left out, and the session's losses lead the notes.
Answer RunTool(const Tool& tool, const Request& request);

}  // namespace xplainer::tools
