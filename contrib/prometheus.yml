# SPDX-License-Identifier: GPL-2.0-only
# Scrapes kscope agents. Add the job to your own configuration, and list your machines.
scrape_configs:
  - job_name: kscope
    # As the agents' -i, so that the gauges of each report are seen.
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9464", "127.0.0.1:9465"]
