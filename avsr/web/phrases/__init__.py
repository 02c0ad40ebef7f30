"""The Phrases and Talk parts of the page: a personal vocabulary that is taught by camera."""
