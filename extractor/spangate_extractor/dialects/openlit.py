"""OpenLIT: the OpenTelemetry GenAI names, and a tracing decorator of its own."""

from ..messages import text_message
from ..payloads import run_input
from ..reprs import read_repr
from ..sighting import Sighting
from ..telemetry import Span
from .base import Dialect


class OpenLit(Dialect):
    name = "openlit"
    content_fix = "call openlit.init(capture_message_content=True)"

    def read(self, span: Span) -> Sighting | None:
        if span.scope.partition(".")[0] != "openlit":
            return None
        get = span.attributes.get
        if "function.args" not in span.attributes:
            return Sighting(
                arguments=get("gen_ai.tool.args") if get("gen_ai.operation.name") == "execute_tool" else None
            )
        given = {key: read_repr(str(get(f"function.{key}"))) for key in ("args", "kwargs")}
        # The decorator puts the function's plain return value where messages belong.
        returned = get("gen_ai.output.messages")
        if span.parent_id and not span.remote_parent:
            return Sighting("inner", arguments=given, result=returned)
        return Sighting("workflow", inputs=run_input(given), outputs=text_message(returned, "assistant"))
