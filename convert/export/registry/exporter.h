#pragma once

// Other programs' formats.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "convert/session/session.h"
#include "xspace/base/sink.h"

namespace xplainer::exports {

// Where an exporter's results go.
class ExportTarget {
 public:
  virtual ~ExportTarget() = default;
  // Writes the output itself, whole or not at all.
  virtual void WriteFile(const std::function<void(Sink&)>& write) = 0;
  // Takes the output for a folder and writes one file of it. `name` has no slash.
  virtual void WriteInFolder(std::string_view name, const std::function<void(Sink&)>& write) = 0;
  // Leaves a file that was written in the folder readable by its owner alone.
  virtual void MakeOwnerReadOnly(std::string_view /*name*/) {}
  // Removes what an earlier export may have left in the folder under this name.
  virtual void RemoveFromFolder(std::string_view /*name*/) {}
  // Whether the user named a folder: one that exists, or a path that ends in a slash.
  virtual bool IsFolder() const = 0;
  // One line for the user: what was skipped or guessed.
  virtual void Note(const std::string& message) = 0;
};

struct ExportRequest {
  session::Session session;
  std::string dialect;  // Empty, or one of the exporter's.
};

struct Exporter {
  std::string_view name;
  std::string_view description;            // One line for --help.
  std::vector<std::string_view> dialects;  // What --dialect may be.
  void (*run)(const ExportRequest&, ExportTarget&) = nullptr;
  // Otherwise an unreadable host is left out.
  bool needs_every_host = false;
};

// An exporter's file declares one of these at namespace scope.
struct RegisteredExporter {
  explicit RegisteredExporter(Exporter exporter);
};

// By name.
std::vector<const Exporter*> AllExporters();

// Throws a usage error that suggests the nearest name.
const Exporter& FindExporter(std::string_view name);

}  // namespace xplainer::exports
