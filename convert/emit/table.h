#pragma once

// A table is a list of declared columns over a list of rows. JSON and CSV come from the same list.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace xplainer::emit {

struct Cell {
  std::variant<std::monostate, double, int64_t, bool, std::string> value;
  std::string formatted;  // What a chart shows in place of the value; usually empty.
};

struct ColumnHeader {
  enum class Type : uint8_t { kNumber, kString, kBoolean };

  std::string id;
  std::string label;
  Type type = Type::kNumber;
  std::string role;
};

// A value with the text that a chart shows for it.
template <typename T>
struct Formatted {
  T value;
  std::string text;
};

// How a C++ value becomes a cell.
template <typename T>
struct CellTraits {
  static constexpr ColumnHeader::Type kType = std::is_same_v<T, bool> ? ColumnHeader::Type::kBoolean
                                              : std::is_arithmetic_v<T>
                                                  ? ColumnHeader::Type::kNumber
                                                  : ColumnHeader::Type::kString;
  static Cell Make(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      return {value};
    } else if constexpr (std::is_floating_point_v<T>) {
      return {static_cast<double>(value)};
    } else if constexpr (std::is_integral_v<T>) {
      return {static_cast<int64_t>(value)};
    } else {
      return {std::string(value)};
    }
  }
};

template <typename T>
struct CellTraits<std::optional<T>> {
  static constexpr ColumnHeader::Type kType = CellTraits<T>::kType;
  static Cell Make(const std::optional<T>& value) {
    return value ? CellTraits<T>::Make(*value) : Cell();
  }
};

template <typename T>
struct CellTraits<Formatted<T>> {
  static constexpr ColumnHeader::Type kType = CellTraits<T>::kType;
  static Cell Make(const Formatted<T>& cell) {
    return {CellTraits<T>::Make(cell.value).value, cell.text};
  }
};

template <typename Record>
struct Column {
  // `get` is a member or a function of the record. What it returns decides the column's type: text,
  // bool, a number, or one of these in std::optional (null if empty) or Formatted.
  template <typename Get>
  Column(std::string id, std::string label, Get get, std::string role = "") {
    using Traits = CellTraits<std::decay_t<std::invoke_result_t<Get, const Record&>>>;
    header = {std::move(id), std::move(label), Traits::kType, std::move(role)};
    cell = [get = std::move(get)](const Record& record, size_t) {
      return Traits::Make(std::invoke(get, record));
    };
  }

  // An optional field of a proto.
  Column(std::string id, std::string label, bool (Record::*has)() const,
         double (Record::*get)() const)
      : Column(std::move(id), std::move(label), [has, get](const Record& record) {
          return (record.*has)() ? std::optional((record.*get)()) : std::nullopt;
        }) {}

  // The row's position, from 1.
  static Column Rank(std::string id, std::string label) {
    Column rank(std::move(id), std::move(label), [](const Record&) { return 0; });
    rank.cell = [](const Record&, size_t row) { return CellTraits<size_t>::Make(row + 1); };
    return rank;
  }

  ColumnHeader header;
  std::function<Cell(const Record&, size_t row)> cell;
};

template <typename Record>
using Columns = std::vector<Column<Record>>;

// The converter of 2021 printed integers as integers, and wrote CSV in another way.
enum class Dialect : uint8_t { kToday, k2021 };

struct Table {
  std::vector<ColumnHeader> columns;
  size_t row_count = 0;
  std::function<Cell(size_t row, size_t column)> cell;
  std::map<std::string, std::string> properties;
  // Only keeps a position in an array of tables, and is written as {}.
  bool is_placeholder = false;
  Dialect dialect = Dialect::kToday;
  // Keeps alive what the records point into.
  std::shared_ptr<const void> owner;

  // Cells are computed when they are written. Temporary `records` are moved into the table; others
  // must outlive it, as the fields of an answer's result do.
  template <typename Record, typename Records>
  static Table Of(Records&& records, Columns<Record> declared) {
    Table table;
    for (const Column<Record>& column : declared) table.columns.push_back(column.header);
    table.row_count = records.size();
    struct Data {
      Records records;
      Columns<Record> columns;
    };
    auto data = std::make_shared<const Data>(std::forward<Records>(records), std::move(declared));
    table.cell = [data](size_t row, size_t column) {
      return data->columns[column].cell(data->records[row], row);
    };
    return table;
  }
};

}  // namespace xplainer::emit
