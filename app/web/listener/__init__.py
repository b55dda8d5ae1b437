"""The listener's views: HTML pages, and the API that their scripts call."""
