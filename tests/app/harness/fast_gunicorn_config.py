"""gunicorn configuration for browser tests, which play every sound in real time.

It shortens the headphone screens' signals (other tests check them at full length), and stops the server
without waiting for a browser's idle connections.
"""

from babblelab.app.tasks import headphones
from babblelab.app.web.gunicorn_settings import *  # noqa: F403

graceful_timeout = 0
headphones.INTERVAL_S, headphones.TONE_GAP_S, headphones.NOISE_GAP_S = 0.2, 0.02, 0.02
