#include <fmt/format.h>

#include <cmath>

#include "tune/benchmark.hpp"
#include "tune/results/results.hpp"

namespace precast::tune {
namespace {

using messages::tune::Times;
using Rows = std::vector<const BenchRow*>;
using TimeField = double Times::*;
using RateField = std::optional<Rate> BenchRow::*;

constexpr std::array implementations{"Precast", "Python original", "Reference"};

// The times of an implementation, by its index in the list above.
std::optional<Times> times_of(const BenchRow& row, size_t implementation) {
  return std::array{std::optional(row.precast), row.original, row.reference}.at(implementation);
}

std::string escaped(const std::string& text) {
  return replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

std::string time_cell(const BenchRow& row, size_t implementation, TimeField field) {
  const std::optional<Times> times = times_of(row, implementation);
  if (!times) return "-";
  const double time = (*times).*field;
  return implementation == 0 ? fmt::format("{:.1f}", time)
                             : fmt::format("{:.1f} ({:.2f}x)", time, time / (row.precast.*field));
}

std::string rate_cell(const std::optional<Rate>& rate, double unit) {
  if (!rate) return "-";
  return fmt::format("{:.4g} ({:.0f}%)", rate->per_second / unit, rate->of_ceiling * 100);
}

// A row's label has only the sizes that differ between the rows.
Strings labels_of(const Rows& rows) {
  return map_to_strings(rows, [&](const BenchRow* row) {
    Sizes sizes = row->sizes;
    std::erase_if(sizes, [&](const auto& size) {
      return rows.size() > 1 && std::all_of(rows.begin(), rows.end(), [&](const BenchRow* other) {
               return other->sizes.contains(size.first) &&
                      other->sizes.at(size.first) == size.second;
             });
    });
    return text_of(sizes);
  });
}

struct Bar {
  double length;  // from 0 to 1
  std::string text;
  size_t colour;
};

std::string chart(const std::string& title, const Strings& labels,
                  const std::vector<std::vector<Bar>>& groups) {
  constexpr double left = 130;
  constexpr double width = 290;
  constexpr int height = 15;
  std::string marks;
  int y = 0;
  for (size_t i = 0; i < groups.size(); ++i, y += height / 2) {
    marks += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", left - 8, y + 11,
                         escaped(labels[i]));
    for (const Bar& bar : groups[i]) {
      const double length = std::clamp(bar.length, 0.0, 1.0) * width;
      marks += fmt::format(
          R"(<rect class="c{}" x="{}" y="{}" width="{:.1f}" height="{}"/><text x="{:.1f}" y="{}">{}</text>)",
          bar.colour, left, y, length, height - 2, left + length + 5, y + 11, escaped(bar.text));
      y += height;
    }
  }
  return fmt::format(
      R"(<figure><figcaption>{}</figcaption><svg viewBox="0 0 560 {}" role="img">{}</svg></figure>)",
      title, y, marks);
}

std::string time_chart(const std::string& title, const Rows& rows, TimeField field) {
  std::vector<std::vector<Bar>> groups;
  for (const BenchRow* row : rows) {
    std::vector<Bar>& bars = groups.emplace_back();
    double slowest = 0;
    for (size_t i = 0; i < implementations.size(); ++i) {
      const std::optional<Times> times = times_of(*row, i);
      if (!times) continue;
      bars.push_back({(*times).*field, time_cell(*row, i, field), i});
      slowest = std::max(slowest, bars.back().length);
    }
    for (Bar& bar : bars) bar.length /= slowest;
  }
  return chart(title, labels_of(rows), groups);
}

std::string rate_chart(const std::string& title, const Rows& rows, RateField field, double unit) {
  std::vector<std::vector<Bar>> groups;
  for (const BenchRow* row : rows) {
    const std::optional<Rate>& rate = row->*field;
    if (!rate) return "";
    groups.push_back({{rate->of_ceiling, rate_cell(rate, unit), 0}});
  }
  return chart(title, labels_of(rows), groups);
}

std::string html_table(const std::string& title, const std::vector<Strings>& table) {
  std::string text = fmt::format("<h2>{}</h2><div class=\"table\"><table>", title);
  const char* tag = "th";
  for (const Strings& row : table) {
    const auto cell = [&](const std::string& each) {
      return fmt::format("<{0}>{1}</{0}>", tag, escaped(each));
    };
    text += "<tr>" + join(map_to_strings(row, cell), "") + "</tr>\n";
    tag = "td";
  }
  return text + "</table></div>";
}

constexpr std::string_view style = R"(
:root{color-scheme:light dark}body{font:15px system-ui,sans-serif;max-width:1180px;margin:2em auto;padding:0 1em}
.charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(460px,100%),1fr));gap:1.5em}figure{margin:0}
figcaption{font-weight:600;margin-bottom:.6em}svg{width:100%;font-size:11px;fill:currentColor}
.c0{fill:#2a78d6;color:#2a78d6}.c1{fill:#e8833a;color:#e8833a}.c2{fill:#8a8f98;color:#8a8f98}
.table{overflow-x:auto}table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}
td,th{padding:.3em .6em;border-bottom:1px solid #8884;text-align:left}td{white-space:nowrap}
)";

}  // namespace

std::vector<Strings> benchmark_table(const BenchReport& report) {
  std::vector<Strings> table{{"entry point", "sizes", "device us", "original", "reference",
                              "call us", "original", "GB/s", "TFLOP/s"}};
  for (const BenchRow& row : report.results) {
    table.push_back({row.symbol, text_of(row.sizes), time_cell(row, 0, &Times::device_us),
                     time_cell(row, 1, &Times::device_us), time_cell(row, 2, &Times::device_us),
                     time_cell(row, 0, &Times::call_us), time_cell(row, 1, &Times::call_us),
                     rate_cell(row.bytes, 1e9), rate_cell(row.flops, 1e12)});
  }
  return table;
}

std::vector<Strings> kernel_table(const BenchReport& report) {
  const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
  std::vector<Strings> table;
  for (const BenchRow& row : report.results) {
    for (const messages::tune::KernelShare& kernel : row.kernels) {
      table.push_back({row.symbol, text_of(row.sizes), kernel.name, std::to_string(kernel.launches),
                       fmt::format("{:.1f}", kernel.device_us), percent(kernel.of_call),
                       kernel.of_roofline ? percent(*kernel.of_roofline) : "-",
                       join(kernel.lines, " ")});
    }
  }
  if (!table.empty())
    table.insert(table.begin(), {"entry point", "sizes", "kernel", "launches", "device us",
                                 "of the call", "of its roofline", "source"});
  return table;
}

std::string benchmark_page(const BenchReport& report) {
  const std::string name = escaped(report.library);
  std::string page = fmt::format(
      "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">"
      "<title>{0}: benchmark</title><style>{1}</style><h1>{0}</h1>"
      "<p>On {2}, with a {3} cache. Its measured ceilings are {4:.0f} GB/s for a copy and {5:.0f} "
      "TFLOP/s for a bf16 matmul. "
      "Times are medians, in microseconds, and a ratio above 1 is slower than Precast.</p><p>",
      name, style, escaped(report.gpu), report.cache, report.ceilings.bytes_per_second / 1e9,
      report.ceilings.flops_per_second.at("bf16") / 1e12);
  for (size_t i = 0; i < implementations.size(); ++i)
    page += fmt::format(R"(<span class="c{}">&#9632;</span> {} &ensp;)", i, implementations.at(i));
  page += "</p>\n";
  std::map<std::string, Rows> by_symbol;
  for (const BenchRow& row : report.results) by_symbol[row.symbol].push_back(&row);
  for (const auto& [symbol, rows] : by_symbol) {
    page += fmt::format(
        "<h2>{}</h2><div class=\"charts\">{}{}{}{}</div>\n", escaped(symbol),
        time_chart("Time on the device; each size has its own scale", rows, &Times::device_us),
        time_chart("One call, from the host to completion", rows, &Times::call_us),
        rate_chart("GB/s, and share of the ceiling", rows, &BenchRow::bytes, 1e9),
        rate_chart("TFLOP/s, and share of the ceiling", rows, &BenchRow::flops, 1e12));
  }
  page += html_table("All figures", benchmark_table(report));
  if (const std::vector<Strings> kernels = kernel_table(report); !kernels.empty())
    page += html_table("Each kernel", kernels);
  return page + "</html>\n";
}

}  // namespace precast::tune
