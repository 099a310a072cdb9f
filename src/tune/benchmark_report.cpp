#include <fmt/format.h>

#include <cmath>

#include "tune/benchmark.hpp"
#include "tune/results/results.hpp"

namespace precast::tune {
namespace {

struct Side {
  const char* key;
  const char* label;
};
constexpr std::array<Side, 3> sides{
    {{"precast", "Precast"}, {"original", "Python original"}, {"reference", "Reference"}}};

std::string escaped(const std::string& text) {
  return replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

std::string time_cell(const Json& row, const Side& side, const char* key) {
  if (!row.contains(side.key)) return "-";
  const double time = row[side.key].at(key);
  const double ours = row.at("precast").at(key);
  return &side == sides.data() ? fmt::format("{:.1f}", time)
                               : fmt::format("{:.1f} ({:.2f}x)", time, time / ours);
}

std::string rate_cell(const Json& row, const char* key, double unit) {
  if (!row.contains(key)) return "-";
  return fmt::format("{:.4g} ({:.0f}%)", row[key].value("per_second", 0.0) / unit,
                     row[key].value("of_ceiling", 0.0) * 100);
}

// Only those that tell the rows apart.
Strings labels_of(const std::vector<const Json*>& rows) {
  return map_to_strings(rows, [&](const Json* row) {
    tune::Sizes sizes = row->at("sizes");
    std::erase_if(sizes, [&](const auto& size) {
      return rows.size() > 1 && std::all_of(rows.begin(), rows.end(), [&](const Json* other) {
               return other->at("sizes").value(size.first, int64_t{-1}) == size.second;
             });
    });
    return tune::text_of(sizes);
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

std::string time_chart(const std::string& title, const std::vector<const Json*>& rows,
                       const char* key) {
  std::vector<std::vector<Bar>> groups;
  for (const Json* row : rows) {
    double slowest = 0;
    for (const Side& side : sides)
      slowest = std::max(slowest, row->value(side.key, Json::object()).value(key, 0.0));
    groups.emplace_back();
    for (size_t i = 0; i < sides.size(); ++i) {
      const Side& side = sides.at(i);
      if (row->contains(side.key))
        groups.back().push_back(
            {row->at(side.key).value(key, 0.0) / slowest, time_cell(*row, side, key), i});
    }
  }
  return chart(title, labels_of(rows), groups);
}

std::string rate_chart(const std::string& title, const std::vector<const Json*>& rows,
                       const char* key, double unit) {
  if (!rows.front()->contains(key)) return "";
  std::vector<std::vector<Bar>> groups;
  for (const Json* row : rows)
    groups.push_back({{row->at(key).value("of_ceiling", 0.0), rate_cell(*row, key, unit), 0}});
  return chart(title, labels_of(rows), groups);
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

std::vector<Strings> benchmark_table(const Json& report) {
  std::vector<Strings> table{{"entry point", "sizes", "device us", "original", "reference",
                              "call us", "original", "GB/s", "TFLOP/s"}};
  for (const Json& row : report.at("results")) {
    table.push_back({row.at("symbol"), tune::text_of(row.at("sizes")),
                     time_cell(row, sides[0], "device_us"), time_cell(row, sides[1], "device_us"),
                     time_cell(row, sides[2], "device_us"), time_cell(row, sides[0], "call_us"),
                     time_cell(row, sides[1], "call_us"), rate_cell(row, "bytes", 1e9),
                     rate_cell(row, "flops", 1e12)});
  }
  return table;
}

std::string benchmark_page(const Json& report) {
  const Json& ceilings = report.at("ceilings");
  const std::string name = escaped(report.at("library"));
  std::string page = fmt::format(
      "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">"
      "<title>{0}: benchmark</title><style>{1}</style><h1>{0}</h1>"
      "<p>On {2}, with a {3} cache. Its measured ceilings are {4:.0f} GB/s for a copy and {5:.0f} "
      "TFLOP/s for a bf16 matmul. "
      "Times are medians, in microseconds, and a ratio above 1 is slower than Precast.</p><p>",
      name, style, escaped(report.at("gpu")), report.value("cache", ""),
      ceilings.value("bytes_per_second", 0.0) / 1e9,
      ceilings.at("flops_per_second").value("bf16", 0.0) / 1e12);
  for (size_t i = 0; i < sides.size(); ++i)
    page += fmt::format(R"(<span class="c{}">&#9632;</span> {} &ensp;)", i, sides.at(i).label);
  page += "</p>\n";
  std::map<std::string, std::vector<const Json*>> by_symbol;
  for (const Json& row : report.at("results")) by_symbol[row.at("symbol")].push_back(&row);
  for (const auto& [symbol, rows] : by_symbol) {
    page += fmt::format(
        "<h2>{}</h2><div class=\"charts\">{}{}{}{}</div>\n", escaped(symbol),
        time_chart("Time on the device; each size has its own scale", rows, "device_us"),
        time_chart("One call, from the host to completion", rows, "call_us"),
        rate_chart("GB/s, and share of the ceiling", rows, "bytes", 1e9),
        rate_chart("TFLOP/s, and share of the ceiling", rows, "flops", 1e12));
  }
  page += "<h2>All figures</h2><div class=\"table\"><table>";
  const char* tag = "th";
  for (const Strings& row : benchmark_table(report)) {
    const auto cell = [&](const std::string& text) {
      return fmt::format("<{0}>{1}</{0}>", tag, escaped(text));
    };
    page += "<tr>" + join(map_to_strings(row, cell), "") + "</tr>\n";
    tag = "td";
  }
  return page + "</table></div></html>\n";
}

}  // namespace precast::tune
