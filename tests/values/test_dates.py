from datetime import UTC, date, datetime

import pytest

from typed import is_problem, outcome, read

DAY = date(2021, 3, 4)


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("03/04/2021", "en-US"), ("04/03/2021", "en-GB"), ("4.3.21", "de"), ("2021/3/4", None),
        ("March 4th, 2021", None), ("Published on 4 Mar 2021 by Kim", "de"), ("4-Mar-21", None),
        ("Do., 4. März 2021", "de"), ("4 марта 2021 г.", "ru"), ("2021年3月4日", None),
        ("mar, 4 de marzo de 2021", "es"), ("2021-03-04T23:30:00-08:00", None),
        ("Thu Mar  4 10:30:00 2021", None), ("the 4th of March, 2021", None), ("20210304", None),
        ("4 MART 2021", "tr"), ("٤ مارس ٢٠٢١", "ar"), ("ngày 4 tháng 3 năm 2021", "vi"),
        ("Thu Mar 04 10:30:00 +0000 2021", None), ("10:30 MAR 4 2021", None), ("21.03.04", "ja"),
    ],
)  # fmt: skip
def test_dates(text, lang):
    assert read(text, "date", lang) == DAY


@pytest.mark.parametrize("locale", ["en_US", "en_GB", "de", "ja", "ar"])
def test_an_iso_date_is_the_same_in_any_locale_and_after_any_other(locale):
    page = "<p>1 May 2020<p>2021-03-04"
    field = {"css": "p", "type": "date", "many": True}
    assert outcome(page, field, locale=locale) == [date(2020, 5, 1), DAY]


def test_the_order_of_day_and_month_is_not_guessed():
    assert is_problem(read("03/04/21", "date", "en-CA"), "locale")
    for lang in (None, "ja", "en-BR"):
        assert is_problem(read("03/04/2021", "date", lang), "locale")
    assert is_problem(read("03.04.2021", "date", "en"), "locale")
    assert read("13/04/2021", "date") == read("04/13/2021", "date") == date(2021, 4, 13)
    # It shows that the stated locale would misread the site's other dates.
    assert is_problem(read("13/04/2021", "date", locale="en_US"), "locale")


@pytest.mark.parametrize(
    "text",
    [
        "March 2021", "4 March", "yesterday", "3 days ago", "4-6 March 2021", "2021-02-30",
        "1 May 2021 to 2 May 2021", "4. März 2021", "1614853800", "x" * 5000, "1.2.3",
        "4 March – April 2021", "4 March 2021 10:00-11:00", "5 views May 2021", "15 March 10 am",
        "15 Mar 11 comments", "10111213", "4 Mar-Apr 2021",
    ],
)  # fmt: skip
def test_what_is_not_one_whole_date_is_a_problem(text):
    assert is_problem(read(text, "date", "en"))


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("4 มีนาคม 2564", "th"),
        ("4/3/64", "th"),
        ("平成31年3月4日", "ja"),
        ("4 Mar 2564", "en"),
        ("1442/05/21", "en"),
        ("2078/01/05", "ne"),
    ],
)
def test_another_calendar_is_not_taken_for_the_gregorian(text, lang):
    assert is_problem(read(text, "date", lang), "calendar")


def test_a_format_overrules_the_locale():
    assert read("04/03/21", "date", "en-US", format="%d/%m/%y") == DAY
    assert read("mar. 2 mars 2021", "date", "fr", format="%a %d %B %Y") == date(2021, 3, 2)
    assert read("März 2021", "date", "de", format="%B %Y") == date(2021, 3, 1)
    assert read("1Nov2021", "date", format="%-d%b%Y") == date(2021, 11, 1)
    assert read("2021-03-04", "date", format="%d/%m/%Y") == DAY
    assert is_problem(read("4 March 2021", "date", format="%d/%m/%Y"), "%d/%m/%Y")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("2021-03-04T15:30:00Z", {}),
        ("2021-03-04T16:30:00+01:00", {"timezone": "Asia/Tokyo"}),
        ("Thu, 04 Mar 2021 10:30:00 -0500", {}),
        ("March 4, 2021 at 10:30 a.m. EST", {}),
        ("3:30 PM UTC, 4 March 2021", {}),
        ("March 4, 2021, 9 PM GMT+5:30", {}),
        ("2021-03-04 16:30", {"timezone": "Europe/Berlin"}),
        ("um 16:30 am 4. März 2021", {"timezone": "+01:00", "locale": "de"}),
        ("4 mars 2021 à 16h30", {"timezone": "Europe/Paris", "locale": "fr"}),
        ("2021-03-04 23:30 CST", {"timezone": "Asia/Shanghai"}),
        ("am 4. März 2021, 12:30", {"timezone": "-03:00", "locale": "de"}),
        ("March 4, 2021 7:30am pst", {"timezone": "UTC"}),
        ("noon on March 4, 2021", {"timezone": "-03:30"}),
        ("March 5, 2021 AEDT 2:30", {"timezone": "UTC"}),
        ("March 4, 2021 10:30 a.m. E.T.", {"timezone": "UTC"}),
        ("March 4, 2021 (3:30) PM", {"timezone": "UTC"}),
        ("March 4, 2021 3:30P", {"timezone": "UTC"}),
        ("4 Mart 2021 18:30 TSİ", {"timezone": "UTC", "locale": "tr"}),
        ("4 Mar 2021 23.30 Wita", {"timezone": "UTC", "locale": "id"}),
        ("2021-03-04 3:30p", {"timezone": "UTC"}),
        ("2021年3月4日 午後3時半", {"timezone": "UTC"}),
        ("2021年3月4日 午後0:30", {"timezone": "-03:00"}),
        ("4 марта 2021, 18:30 мск", {"timezone": "UTC", "locale": "ru"}),
        ("4 mars 2021, cet après-midi, et à 15:30", {"timezone": "UTC", "locale": "fr"}),
        ("4/3/2021 15:30 GMT", {"timezone": "Asia/Tokyo", "format": "%d/%m/%Y %H:%M GMT"}),
        ("5/3/2021 0:30 GMT+9", {"timezone": "Asia/Tokyo", "format": "%d/%m/%Y %H:%M GMT+9"}),
        ("4 mars 2021 à 16:30, heure de Paris", {"timezone": "UTC", "locale": "fr"}),
        ("4 mars 2021 à 15:30 (heure de Londres)", {"timezone": "Europe/Paris", "locale": "fr"}),
        ("4 марта 2021, 18:30 по московскому времени", {"timezone": "UTC", "locale": "ru"}),
        ("Hora de Inicio: 4 de marzo de 2021, 15:30", {"timezone": "UTC", "locale": "es"}),
        ("16:30 heure de Paris, le 4 mars 2021", {"timezone": "UTC", "locale": "fr"}),
        ("4/3/2021 16:30, hora de España (CET)", {"timezone": "UTC", "locale": "es"}),
        ("4/3/2021 13:30 hora de Noronha", {"timezone": "America/Noronha", "locale": "es"}),
        ("4 марта 2021, 15:30 по местному времени", {"timezone": "UTC", "locale": "ru"}),
        ("1614871800", {"format": "unix"}),
        ("1614871800000", {"format": "unix_ms"}),
        ("04|03|2021 16:30 +0100", {"format": "%d|%m|%Y %H:%M %z"}),
    ],
)
def test_a_datetime_is_an_instant_in_utc(text, keys):
    assert read(text, "datetime", **keys) == datetime(2021, 3, 4, 15, 30, tzinfo=UTC)


def test_a_time_zone_is_not_guessed():
    assert is_problem(read("2021-03-04 15:30", "datetime"), "timezone")
    for zone in ("CST", "Pacific Standard Time", "London time", "hora de Córdoba", "美东时间"):
        assert is_problem(read(f"2021-03-04 15:30 {zone}", "datetime", timezone="UTC"), "zone")
    for text in ("2021-03-28 02:30", "2021-10-31 02:30"):
        assert is_problem(read(text, "datetime", timezone="Europe/Berlin"), "clocks change")


@pytest.mark.parametrize(
    "time", ["14:30 (London)", "2:30 pm Atlantic", "2 p.m., New York", "14:30:00 in Japan"]
)
def test_a_place_after_the_time_does_not_take_the_specs_zone(time):
    assert is_problem(read(f"4 March 2021 {time}", "datetime", timezone="Europe/Berlin"), "zone")


@pytest.mark.parametrize("after", ["(London)", "(Updated)", "by Sofia", "Ann Lee"])
def test_the_specs_own_city_and_other_words_leave_the_time(after):
    found = read(f"4 July 2021 14:30 {after}", "datetime", timezone="Europe/London")
    assert found == datetime(2021, 7, 4, 13, 30, tzinfo=UTC)


def test_a_span_of_time_is_not_taken_for_a_zone():
    assert is_problem(read("2021-03-04 10:30-11:00", "datetime"), "span")
    assert read("2021-03-04 10:30-05:00", "datetime") == datetime(2021, 3, 4, 15, 30, tzinfo=UTC)


def test_a_format_without_a_zone_keeps_the_time_on_the_page():
    assert read("4.3.21 9:05", "datetime", format="%d.%m.%y %H:%M") == datetime(2021, 3, 4, 9, 5)
