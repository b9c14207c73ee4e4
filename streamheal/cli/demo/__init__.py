"""`streamheal demo`: the real service on an embedded broker, fed by DataHub's own emitter."""
