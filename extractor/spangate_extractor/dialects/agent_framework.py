"""Microsoft Agent Framework: the OpenTelemetry GenAI names."""

from ..sighting import Sighting
from ..telemetry import Span
from .base import Dialect


class AgentFramework(Dialect):
    name = "microsoft-agent-framework"
    content_fix = "set ENABLE_SENSITIVE_DATA to true"
    always_emits_tool_spans = True

    def read(self, span: Span) -> Sighting | None:
        if span.scope != "agent_framework":
            return None
        # A call without arguments has the text "None".
        return Sighting(arguments={} if span.attributes.get("gen_ai.tool.call.arguments") == "None" else None)
