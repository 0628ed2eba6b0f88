"""AutoGen: agent and tool spans under the OpenTelemetry GenAI names, with no model spans and no content."""

from ..sighting import Sighting
from ..telemetry import Span
from .base import Dialect


class AutoGen(Dialect):
    name = "autogen"
    content_fix = (
        "AutoGen's own spans hold no content: also instrument the model client, for example with "
        "opentelemetry-instrumentation-openai-v2 and OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    )
    always_emits_tool_spans = True

    def read(self, span: Span) -> Sighting | None:
        known = span.scope.startswith("autogen") or span.attributes.get("gen_ai.system") == "autogen"
        return Sighting() if known else None
