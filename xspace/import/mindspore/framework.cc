#include "xspace/import/mindspore/framework.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "rapidjson/document.h"
#include "xspace/base/error.h"
#include "xspace/import/mindspore/csv_input.h"
#include "xspace/import/mindspore/json_input.h"

namespace xplainer::mindspore {
namespace {

uint32_t Id(std::string_view text) {
  const int64_t id = WholeNumber(text);
  if (id < 0 || id > UINT32_MAX) throw BadLine{absl::StrCat("the id ", id, " is out of range")};
  return static_cast<uint32_t>(id);
}

void CheckConsistent(const JobFiles& files, int64_t device) {
  std::optional<JobFile> first;
  for (const FileKind kind : {FileKind::kTasks, FileKind::kOpDescriptions, FileKind::kPoints}) {
    for (const JobFile& file : files.Of(kind)) {
      if (file.device != device) {
        throw InputError(
            file.path,
            absl::StrCat("device mismatch: this framework file is device ", file.device.value_or(0),
                         "'s, but the job's files are device ", device, "'s"));
      }
      if (!first) first = file;
      if ((file.backend == Backend::kGe) != (first->backend == Backend::kGe)) {
        throw InputError(file.path, "vm and ge framework files are mixed; see " + first->path);
      }
    }
  }
}

std::string SubgraphOf(std::string_view full_name) {
  const std::string_view first = full_name.substr(0, full_name.find('/'));
  return std::string(first == "Default" || first == "Gradients" ? first : "");
}

std::string ShortName(std::string_view full_name, Backend backend) {
  const std::string subgraph = SubgraphOf(full_name);
  if (subgraph.empty()) return std::string(full_name);
  if (backend != Backend::kGe) return std::string(LastComponent(full_name));
  // A fused op is named by the full names of its parts, run together.
  std::vector<std::string_view> parts =
      absl::StrSplit(full_name, subgraph + "/", absl::SkipEmpty());
  for (std::string_view& part : parts) part = LastComponent(part);
  return absl::StrJoin(parts, "+");
}

void ReadTensorField(std::string_view key, std::string_view value, Backend backend, Op& op) {
  const auto [side, field] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(key, absl::MaxSplits('_', 1)));
  if (side != "input" && side != "output") return;
  if (field == "id") return op.tensors.push_back({.role = absl::StrCat(side, "_", value)});
  if (op.tensors.empty()) throw BadLine{absl::StrCat(key, " comes before any ", side, "_id")};
  Tensor& tensor = op.tensors.back();
  if (field == "format") tensor.format = FormatName(value, backend);
  if (field == "data_type") tensor.data_type = DataTypeName(value, backend);
  if (field == "shape") tensor.shape = absl::StripSuffix(absl::StripPrefix(value, "\""), "\"");
}

Op ReadDescription(std::string_view line, Backend backend) {
  Op op;
  for (const std::string_view word : Words(line)) {
    const auto [key, value] = std::pair<std::string_view, std::string_view>(
        absl::StrSplit(word, absl::MaxSplits(':', 1)));
    if (key == "op_name") {
      op.full_name = value;
    } else if (key == "op_type") {
      op.type = value;
    } else {
      ReadTensorField(key, value, backend, op);
    }
  }
  if (op.full_name.empty() || op.type.empty()) throw BadLine{"expected op_name: and op_type:"};
  op.name = ShortName(op.full_name, backend);
  op.subgraph = SubgraphOf(op.full_name);
  return op;
}

std::vector<Tensor> ReadOpInfo(std::string_view json, const std::string& path) {
  std::vector<Tensor> tensors;
  if (json.empty()) return tensors;
  const rapidjson::Document document = ParseJson(json, path);
  if (!document.IsObject()) throw BadLine{"op_info is not a JSON object"};
  for (const auto& member : document.GetObject()) {
    const auto field = [&](const char* name) {
      const rapidjson::Value* value = Member(member.value, name);
      return value != nullptr ? std::optional(JsonText(value)) : std::nullopt;
    };
    tensors.push_back(
        {JsonText(&member.name), field("format"), field("data_type"), field("shape")});
  }
  return tensors;
}

}  // namespace

std::string_view LastComponent(std::string_view full_name) {
  return full_name.substr(full_name.rfind('/') + 1);
}

std::string_view TypeInName(std::string_view full_name) {
  const std::string_view last = LastComponent(full_name);
  return last.substr(0, last.find('-'));
}

TaskKey TaskKey::Parse(std::string_view text) {
  const size_t separator = text.find('_');
  if (separator == std::string_view::npos) return Of(0, Id(text));
  return Of(Id(text.substr(0, separator)), Id(text.substr(separator + 1)));
}

std::string TaskKey::Text() const {
  return task < kFirstUniqueTask ? absl::StrCat(stream, "_", task) : absl::StrCat(task);
}

void Framework::Read(const JobFiles& files, int64_t device, Notes& notes) {
  CheckConsistent(files, device);
  if (files.Has(FileKind::kTasks) || files.Has(FileKind::kOpDescriptions)) {
    ReadRaw(files, notes);
    listed_ops = ops.size();
  }
  if (files.Has(FileKind::kPoints)) {
    ForEachLine(files.Of(FileKind::kPoints), notes, [&](std::string_view line) {
      const std::vector<std::string_view> words = Words(line);
      if (words.size() != 2) throw BadLine{"expected a tag and an op's name"};
      points[WholeNumber(words[0])] = words[1];
    });
  }
}

void Framework::ReadRaw(const JobFiles& files, Notes& notes) {
  const std::vector<JobFile> descriptions = files.Of(FileKind::kOpDescriptions);
  ForEachLine(descriptions, notes, [&](std::string_view line) {
    AddDescribed(ReadDescription(line, descriptions[0].backend));
  });
  ForEachLine(files.Of(FileKind::kTasks), notes, [&](std::string_view line) {
    const std::vector<std::string_view> words = Words(line);
    if (words.size() != 4 && words.size() != 5) {
      throw BadLine{"expected an op's name, block_dim, task id and stream id"};
    }
    const auto fields = std::span(words).last(4);
    AddTask(fields[0], {Id(fields[2]), Id(fields[3]), WholeNumber(fields[1])});
  });
  // An op may be described more than once, and its tasks went to the last description.
  for (Op& op : ops) op.task = ops[op_by_name_.at(op.full_name)].task;
}

void Framework::ReadTable(const std::string& path) {
  ForEachCsvRow(path, [&](const CsvRow& row) {
    const std::string& full_name = row["full_op_name"];
    if (!row["op_type"].empty()) {
      AddDescribed({.full_name = full_name,
                    .name = row["op_name"],
                    .type = row["op_type"],
                    .subgraph = row["subgraph"],
                    .tensors = ReadOpInfo(row["op_info"], path)});
    }
    if (row["task_id"].empty()) return;
    AddTask(full_name, {Id(row["task_id"]), Id(row["stream_id"]), WholeNumber(row["block_dim"])});
  });
  listed_ops = ops.size();
}

void Framework::ReadTaskNames(const std::string& path) {
  const rapidjson::Document document = ParseJson(ReadText(path), path);
  constexpr std::string_view kExpected = R"(expected a map such as {"22_2": "Default/Cast-op6"})";
  if (!document.IsObject()) throw InputError(path, kExpected);
  for (const auto& member : document.GetObject()) {
    const std::string full_name = JsonText(&member.value);
    if (full_name.empty()) throw InputError(path, kExpected);
    try {
      op_by_task_[TaskKey::Parse(JsonText(&member.name)).packed()] = OpNamed(full_name);
    } catch (const BadLine& bad) {
      throw InputError(path, "a key is neither STREAM_TASK nor TASK: " + bad.cause);
    }
  }
}

void Framework::AddDescribed(Op op) {
  op.is_described = true;
  op_by_name_[op.full_name] = static_cast<OpIndex>(ops.size());
  ops.push_back(std::move(op));
}

void Framework::AddTask(std::string_view full_name, Task task) {
  const OpIndex index = OpNamed(full_name);
  ops[index].task = task;
  op_by_task_[TaskKey::Of(task.stream, task.id).packed()] = index;
}

OpIndex Framework::OpNamed(std::string_view full_name) {
  const auto [entry, added] = op_by_name_.try_emplace(full_name, static_cast<OpIndex>(ops.size()));
  if (added) {
    ops.push_back({.full_name = std::string(full_name),
                   .name = ShortName(full_name, Backend::kVm),
                   .type = std::string(TypeInName(full_name))});
  }
  return entry->second;
}

std::optional<OpIndex> Framework::OpOfTask(TaskKey key) const {
  const auto found = op_by_task_.find(key.packed());
  return found != op_by_task_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace xplainer::mindspore
