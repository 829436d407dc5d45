#include <sstream>

#include "compile/texts.h"

namespace clary::compile {
namespace {

// Model-written: opinions for classifiers, names and places for entity models, and a few languages.
constexpr const char* sample =
    R"(The jacket arrived two days early and fits exactly as the size chart promised.
I wanted to love this blender, but it started smoking the second time I used it.
It is an ordinary kettle: it boils water, looks plain and costs about what you would expect.
A warm, funny and surprisingly moving film, carried by two wonderful performances.
The plot wanders for two hours and then simply stops, leaving nothing worth remembering.
Customer service kept me on hold for forty minutes and then hung up.
These are the most comfortable boots I have ever owned, and I have already ordered a second pair.
The colour is a little darker than in the photo, though the fabric feels fine.
Terrible. The zip broke on day one and the seams came apart in the wash.
Five stars! Setup took three minutes and the picture is gorgeous.
The hotel room was clean but tiny, and the breakfast was nothing special.
Our waiter was attentive, the soup was superb, and we will certainly be back.
Do not waste your money; the battery barely lasts an hour.
The book starts slowly, picks up in the middle, and ends about where you would guess.
I usually wear a medium but had to go up two sizes, and even then the sleeves were tight.
What a delight this album is, from the first note to the last.
The update removed the only feature I used and made everything else slower.
Good value for the price, although the instructions could be clearer.
My daughter has worn this dress to three parties and gets compliments every time.
The sofa smelled of chemicals for weeks, and one leg was shorter than the others.
a lazy , joyless sequel that mistakes noise for excitement .
it 's a small gem , told with patience and real affection for its characters .
Not bad, not great; it does the job until I find something better.
The knife is beautifully balanced and has kept its edge for a year of daily cooking.
I returned it. The material is thin, scratchy and completely see-through.
Honestly the best coffee in town, and the staff remember your name.
The flight was delayed by six hours and nobody told us why.
The sweater is soft and pretty, but it pilled under the arms after a few wears, so I am undecided.
Works as described.
Awful quality!!!
Could you tell me when my order will ship? It has been pending since 12 March.
Please reset my password; the link in your e-mail has expired.
I was charged $49.99 twice for the same subscription and would like a refund.
How do I change the delivery address on order #48213?
The server returns error 502 whenever more than 200 users are logged in.
Thanks for the quick reply, that solved the problem :)
Congratulations, you have won a free cruise! Click here to claim your prize now.
The meeting has moved to Thursday at 10:30 in the second-floor conference room.
Patients who took the drug for twelve weeks reported fewer headaches than the control group.
The tenant shall give sixty days' written notice before ending this agreement.
Quarterly revenue rose 8% to 2.4 billion, while operating costs were flat.
Heavy rain is expected overnight, with winds easing by the afternoon.
Whisk the eggs with the sugar until pale, then fold in the flour a little at a time.
lol cant believe they lost again, worst defence in the league smh
Marie Curie was born in Warsaw and did most of her research at the University of Paris.
The European Central Bank left interest rates unchanged at its meeting in Frankfurt.
Toyota and Honda both build cars in Japan, Canada and the United States.
Nelson Mandela became president of South Africa in 1994.
The Amazon River flows from Peru through Brazil to the Atlantic Ocean.
Microsoft was founded by Bill Gates and Paul Allen, and is based in Redmond, Washington.
Real Madrid and Bayern Munich have met many times in the Champions League.
The United Nations has offices in New York, Geneva, Vienna and Nairobi.
Jane Austen wrote most of her novels in Hampshire, in the south of England.
NASA sent Neil Armstrong, Buzz Aldrin and Michael Collins to the Moon.
The train from Milan to Zurich crosses the Alps near Lake Como.
Serena Williams won Wimbledon seven times and the Australian Open just as often.
Samsung and Hyundai are among the largest employers in South Korea.
The Beatles played in Hamburg before they became famous in Liverpool and London.
Frida Kahlo lived with Diego Rivera in Mexico City.
The World Health Organization works with ministries in Kenya, India and Vietnam.
Airbus assembles aircraft in Toulouse, while Boeing does so near Seattle.
Charles Darwin sailed from Plymouth and later visited Chile and Ecuador.
The BBC and Reuters both sent reporters to Cairo.
French and German negotiators met their Italian colleagues in Brussels on Monday.
Ada Lovelace corresponded with Charles Babbage for nearly twenty years.
Mount Everest stands on the border between Nepal and China.
The Red Cross delivered tents and water to villages in northern Pakistan.
Akira Kurosawa made many of his films for Toho in Tokyo.
Harvard University and the Massachusetts Institute of Technology are both in Cambridge.
The Olympic Games were held in Sydney in 2000 and in Athens four years later.
Pele played for Santos and later for the New York Cosmos.
Nokia began as a paper mill in Finland, long before it competed with Motorola and Ericsson.
Ships leaving Rotterdam for Singapore usually pass through the Suez Canal.
Abraham Lincoln practised law in Springfield, Illinois, before the American Civil War.
Siemens signed a contract with Deutsche Bahn in Berlin.
Gabriel García Márquez, the Colombian novelist, worked as a journalist in Bogotá and Paris.
The Bank of England and the International Monetary Fund published different forecasts.
We flew Qantas from Melbourne to Auckland and then drove south to Wellington.
Albert Einstein left Germany and settled at Princeton, New Jersey.
Google, Apple and Intel all have their headquarters in California.
この掃除機は軽くて音も静かなので、とても気に入っています。
届いた商品は写真と色が違い、すぐに壊れてしまいました。
夏目漱石は東京で生まれ、ロンドンに留学した。
任天堂株式会社は京都市に本社を置く企業である。
大阪から新幹線で広島へ行き、厳島神社を訪れた。
배송이 빠르고 품질도 좋아서 아주 만족합니다.
삼성전자는 수원에 본사를 두고 있다.
这家餐厅的菜太咸了，服务也很慢。
鲁迅出生在浙江绍兴，后来住在上海。
Die Lieferung kam pünktlich, aber das Gerät ist leider viel zu laut.
Johann Sebastian Bach arbeitete viele Jahre in Leipzig.
Un très bon roman, drôle et émouvant, que je recommande à tous.
Victor Hugo a vécu à Guernesey avant de revenir à Paris.
El hotel estaba sucio y el personal fue muy antipático.
Pablo Picasso nació en Málaga y estudió en Barcelona.
O produto é razoável, mas o preço é alto demais.
Отличные наушники, звук чистый, батарея держит долго.
Антон Чехов родился в Таганроге и учился в Москве.
الخدمة ممتازة والتوصيل كان سريعًا جدًا.
यह फ़ोन अच्छा है लेकिन इसकी बैटरी जल्दी खत्म हो जाती है।)";

}  // namespace

std::vector<data::Example> built_in_sample(bool pairs) {
  std::vector<data::Example> examples;
  std::istringstream lines(sample);
  for (std::string line; std::getline(lines, line);) examples.push_back({line});
  for (size_t i = 0; pairs && i < examples.size(); ++i)
    examples[i].pair = examples[(i + i % 3) % examples.size()].text;
  return examples;
}

}  // namespace clary::compile
