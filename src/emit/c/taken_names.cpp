#include "emit/c/taken_names.hpp"

#include <set>

#include "base/strings.hpp"

namespace precast::emit {
namespace {

constexpr std::string_view language_keywords = R"(
  alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
  char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
  constinit continue contract_assert decltype default delete do double dynamic_cast else enum
  explicit export extern false float for friend goto if inline int long mutable namespace new
  noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
  requires restrict return short signed sizeof static static_assert static_cast struct switch
  template this thread_local throw true try typedef typeid typename typeof typeof_unqual union
  unsigned using virtual void volatile wchar_t while xor xor_eq)";

// The macros of compilers, the standard headers, POSIX and Windows.
constexpr std::string_view common_macros = R"(
  i386 linux unix complex errno imaginary math_errhandling noreturn stderr stdin stdout
  BUFSIZ CHAR_BIT CLOCKS_PER_SEC DECIMAL_DIG EOF EXIT_FAILURE EXIT_SUCCESS FILENAME_MAX FOPEN_MAX
  HUGE_VAL HUGE_VALF HUGE_VALL I INFINITY L_tmpnam MATH_ERREXCEPT MATH_ERRNO MB_CUR_MAX MB_LEN_MAX
  NAN NDEBUG NULL RAND_MAX SEEK_CUR SEEK_END SEEK_SET TMP_MAX
  FP_ILOGB0 FP_ILOGBNAN FP_INFINITE FP_NAN FP_NORMAL FP_SUBNORMAL FP_ZERO
  M_1_PI M_2_PI M_2_SQRTPI M_E M_LN10 M_LN2 M_LOG10E M_LOG2E M_PI M_PI_2 M_PI_4 M_SQRT1_2 M_SQRT2
  EAGAIN EDOM EILSEQ EINVAL EIO ENOMEM ERANGE ETIME
  B0 BIG_ENDIAN BYTE_ORDER LITTLE_ENDIAN NAME_MAX PAGE_SIZE PATH_MAX
  FALSE TRUE WIN32 interface small)";

constexpr std::string_view interface_names = "stream user algo_id";

// Such as INT_MAX, UINT_FAST8_WIDTH and FLT_EPSILON.
bool is_limit_macro(const std::string& name) {
  static const Strings types = split_words(
      "BOOL CHAR INT INT_FAST INT_LEAST INTMAX INTPTR LLONG LONG PTRDIFF SCHAR SHRT SIG_ATOMIC "
      "SIZE SSIZE WCHAR WINT");
  const size_t last = name.rfind('_');
  if (last == std::string::npos) return false;
  if (name.starts_with("FLT_") || name.starts_with("DBL_") || name.starts_with("LDBL_"))
    return true;
  if (!name.ends_with("_MIN") && !name.ends_with("_MAX") && !name.ends_with("_WIDTH")) return false;
  std::string type = name.substr(0, last);
  type.erase(type.find_last_not_of("0123456789") + 1);
  return contains(types, type.starts_with('U') ? type.substr(1) : type);
}

}  // namespace

bool is_taken_name(const std::string& name) {
  static const Strings listed = concatenate(
      {split_words(language_keywords), split_words(common_macros), split_words(interface_names)});
  static const std::set<std::string> words(listed.begin(), listed.end());
  const bool is_reserved =
      name.starts_with("__") || (name.size() > 1 && name[0] == '_' && name[1] < 'a');
  const bool is_type = name.ends_with("_t") &&
                       (name.starts_with("int") || name.starts_with("uint") || name == "size_t");
  // This covers the names of any generated library, since a program may include the headers of
  // several.
  const bool is_generated = name.ends_with("_RT_ABI_VERSION") || name.ends_with("_rt_handle") ||
                            (name.starts_with("PRECAST_") && name.ends_with("_H"));
  return words.contains(name) || is_reserved || is_type || is_generated || is_limit_macro(name);
}

}  // namespace precast::emit
