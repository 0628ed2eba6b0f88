"""The Anthropic SDK's own spans: the OpenTelemetry GenAI names, and a flag for cut content."""

from ..sighting import Sighting
from ..telemetry import Span
from .base import Dialect


class AnthropicSdk(Dialect):
    name = "anthropic-sdk"
    content_fix = "set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE to content"
    cut_fix = "raise the Anthropic SDK's limit on the size of captured content"

    def read(self, span: Span) -> Sighting | None:
        if not span.scope.startswith("com.anthropic.sdk"):
            return None
        get = span.attributes.get
        return Sighting(
            result=get("anthropic.tool_result.content"), cut=bool(get("anthropic.content.truncated")) or None
        )
