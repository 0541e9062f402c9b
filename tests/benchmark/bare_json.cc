// The floor that reading a JSON trace is measured against: on one thread, simdjson loads the plain
// file, visits each field of each event, and keeps nothing. Prints the counts of events and fields.

#include <simdjson.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const simdjson::padded_string text = simdjson::padded_string::load(argv[1]);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document trace = parser.iterate(text);
  size_t event_count = 0;
  size_t field_count = 0;
  for (simdjson::ondemand::object event : trace["traceEvents"]) {
    ++event_count;
    for (simdjson::ondemand::field field : event)
      field_count += field.escaped_key().empty() ? 0 : 1;
  }
  std::cout << event_count << " " << field_count << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
