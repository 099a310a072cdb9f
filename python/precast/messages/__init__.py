"""The messages between the tool and its workers. Each is defined once, here, as a dataclass.

scripts/generate_messages.py makes a C++ struct of each one while the tool is built. `trace.Guard`
becomes `messages::trace::Guard` in "messages/trace.hpp", and those of `common` are in `messages`
itself. A language keeps its own in `languages/NAME/messages.py`, which gives "messages/NAME.hpp".

Messages travel as JSON. Each side checks a message as it arrives (`codec.py` here, and
src/messages/codec.hpp), so other code reads only typed fields.

- A field is a bool, int, float, str, list, dict with str keys, another message, or `X | None`.
- A `Literal` of strings that has a name becomes an enum. A union that has a name becomes a variant.
- The messages of a union are told apart by their first field, which must have no default.
- A field with a default may be missing, and is left out when it has that value.
- `JsonValue` is for data that one side only passes on.
- A request names its job in the class variable `job`.
"""
