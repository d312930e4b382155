"""The modules for ParameterServerStrategy. In the output they lie beside the others, and replace their namesakes."""
