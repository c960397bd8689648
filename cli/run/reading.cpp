#include "cli/run/reading.h"

#include "cli/console.h"
#include "formats/base/lists.h"
#include "formats/media/recording.h"

namespace mlpk::cli {

Command with_reading_flags(Command command, ReadingArguments& arguments) {
  command = with_group(
      std::move(command), "Files that can be read in two ways",
      {
          {"--header", "yes|no", "Whether a CSV file starts with the columns' names", &arguments.header},
          {"--decimal", "point|comma", "Its decimal mark", &arguments.decimal},
          {"--columns", "a,b,3-7", "The columns to take, by name or by number from 1", &arguments.columns},
          {"--integers", "real|stored", "What whole numbers mean for a quantised input", &arguments.integers},
          {"--raw-type", "TYPE", "The element type of raw bytes (default: the input's)", &arguments.raw_type},
          {"--hop", "N", "Samples from one window of a recording to the next (default: a window)",
           &arguments.hop},
      });
  return with_preprocessing_flags(std::move(command), arguments.preprocessing);
}

feed::Reading parse_reading(const ReadingArguments& arguments) {
  feed::Reading reading{.preprocessing = parse_preprocessing(arguments.preprocessing), .note = note};
  if (arguments.hop) reading.hop = parse_integer(*arguments.hop, "--hop", 1, media::kMaxSamples);
  reading.csv.header = is_first(arguments.header, "--header", {"yes", "no"});
  if (const auto point = is_first(arguments.decimal, "--decimal", {"point", "comma"}))
    reading.csv.decimal = *point ? DecimalMark::Point : DecimalMark::Comma;
  if (const auto real = is_first(arguments.integers, "--integers", {"real", "stored"}))
    reading.integers = *real ? feed::Integers::Real : feed::Integers::Stored;
  if (arguments.raw_type) {
    reading.raw_type = dtype_from_name(*arguments.raw_type);
    if (!reading.raw_type) check_choice(*arguments.raw_type, "--raw-type", names_of(all_dtypes()));
  }
  if (arguments.columns) {
    reading.columns = split_list(*arguments.columns, "--columns");
    if (reading.columns.empty())
      misuse("--columns takes names or numbers, as in --columns width,height or 2-14");
  }
  return reading;
}

}  // namespace mlpk::cli
