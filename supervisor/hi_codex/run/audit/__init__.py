"""Having another model call judge the work against its goal."""
